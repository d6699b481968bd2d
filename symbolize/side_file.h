/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A side file holds debug data for a profiled file: a separate debug file, a shared file that dwz
 * has made, or a split DWARF unit. This is the broker's half of finding one. It knows where side
 * files may be, and which of them the worker may have.
 *
 * The names that it is asked for are untrusted. They come from the profiled file, or from a worker
 * which that file may have taken over.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/os/broker.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

/*
 * Requests to the broker. ->text has the build id, name or path. The first three kinds search
 * several places. They start at place number ->index, and set ->index to the place that had a file.
 */
enum {
	SIDE_DEBUG_BY_ID = BROKER_FIRST_FREE_KIND,
	SIDE_DEBUG_BY_LINK,
	SIDE_SHARED_BY_ID,

	/* A path. ->index is 1 if it was read in the debug file, and 0 if in the profiled one. */
	SIDE_SHARED_BY_PATH,
	SIDE_SPLIT_UNIT,

	SIDE_DEBUG_COPY, /* the search's ->debug_copy */
	SIDE_DOWNLOAD,	 /* for download_serve() */
	SIDE_FIRST_FREE_KIND,
};

struct debug_search {
	const char *path;	    /* of the file itself, from ->root */
	int root;		    /* the root folder of the file's process, or -1 for ours */
	const char *const *folders; /* in our root; tried before SYSTEM_DEBUG_FOLDER */
	size_t folder_count;

	/*
	 * If the worker reads our own copy of the file, these give the original's owner and group.
	 */
	bool is_copy;
	uid_t owner;
	gid_t group;

	/* If positive, a copy of the debug file that was made before its mount could go. */
	int debug_copy;
};

/* Where the last debug file was found. Relative paths in it start there. It starts out zeroed. */
struct debug_place {
	int root;
	char path[PATH_MAX];
};

struct side_files {
	int profiled; /* a descriptor */
	const struct debug_search *search;
	struct debug_place *place;
};

/* A broker_fn, whose context is a struct side_files. */
int side_file_serve(void *files, struct broker_message *message);

/* Takes over @fd. Returns it if its mode lets the owner of @asker read it, and else -errno. */
int side_file_if_readable(int fd, const struct stat *asker);

bool is_build_id(const char *text);
