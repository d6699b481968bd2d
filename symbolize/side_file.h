/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The broker's half of finding debug data: where a profiled file's side files may be, and which of
 * them its reader may have. Names come from that file, or from a reader that it has taken over.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/os/broker.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

/*
 * ->text says what is wanted. The first three have several places to look in. They start at the
 * ->index'th, and leave ->index at the one that had a file.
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
	const char *const *folders; /* of ours, to try before SYSTEM_DEBUG_FOLDER */
	size_t folder_count;

	/* If what is read is our own copy of the file, these say whose the original was. */
	bool is_copy;
	uid_t owner;
	gid_t group;

	/* If positive, a copy of the debug file that was made before its mount could go. */
	int debug_copy;
};

/* Where the last debug file was found, for the paths in it. It starts out zeroed. */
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
