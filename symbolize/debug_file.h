/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The files that hold an ELF file's debug data, wherever distributions put them. One is accepted
 * only if its build id or checksum is the one that was asked for. A function that opens one
 * returns NULL if there is none; the caller closes any other result.
 */
#pragma once

#include <limits.h>

#include "base/elf_file.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

struct debug_search {
	const char *path;	    /* of the file itself, from ->root */
	int root;		    /* the root folder of the file's process, or -1 for ours */
	const char *const *folders; /* of ours, to try before SYSTEM_DEBUG_FOLDER */
	size_t folder_count;
};

/* Where a debug file was found, for the paths in it that are relative. */
struct debug_place {
	int root;
	char path[PATH_MAX];
};

/* By build id, or else by .gnu_debuglink. */
struct elf_file *debug_file_open(const struct elf_file *elf, const struct debug_search *search,
				 struct debug_place *place);

/* The file that dwz has moved part of @debug to, by .gnu_debugaltlink or .debug_sup. */
struct elf_file *debug_file_open_shared(const struct elf_file *debug,
					const struct debug_search *search,
					const struct debug_place *place);

/* Sets @id to the build id of that file, or to "" if @debug needs none. */
void debug_file_shared_id(const struct elf_file *debug, char id[BUILD_ID_TEXT_SIZE]);

/* Whether @elf's process has our root folder, and @elf is at its path in there. */
bool debug_file_is_on_host(const struct elf_file *elf, const struct debug_search *search);

/* The ELF file at @fd, if it has @build_id. Takes over @fd, which may be negative. */
struct elf_file *debug_file_if_id(int fd, const char *build_id);
