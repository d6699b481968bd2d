/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Paths at which we write, create, remove, bind or connect, and which no other user may redirect.
 *
 * A path is walked one name at a time, and each step is checked on the descriptor that the next
 * starts from, so nothing can be swapped in between. Act on the resulting place, never on the path
 * again. The users we trust are root, ourselves, and the one behind sudo.
 * Failures are negative errno values or one of the two below, and are not reported.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "base/util.h"

/* These error numbers are above all of the kernel's. */
#define EFOREIGN_LINK 4096
#define EFOREIGN_FILE 4097

/* Like strerror(-error), but it also knows those two. */
const char *safe_path_error(int error);

/* Whether another user may have put @file in our way. */
bool file_is_foreign(const struct stat *folder, const struct stat *file);

/* Where a path leads. Both descriptors are O_PATH. */
struct place {
	int folder;
	char name[NAME_MAX + 1]; /* "." if the path ends in a slash */
	int file;		 /* -1 if the folder has no such name */
	struct stat status;	 /* of the file */
	bool is_foreign;	 /* by file_is_foreign() */
};

#define AUTO_PLACE CLEANUP(place_deinit)
#define NO_PLACE   ((struct place){ .folder = -1, .file = -1 })

enum {
	PATH_KEEP_LAST_LINK = 1, /* if the last name is a link, that is the file */
	PATH_MAKE_FOLDERS = 2,	 /* those that are missing, with mode 0700 */
};

/* The caller deinits @place whether or not this fails. */
int safe_path_find(const char *path, int flags, struct place *place);
void place_deinit(struct place *place);

/* Opens the very file that was found, unless it is foreign. Returns a descriptor. */
int place_open(const struct place *place, int open_flags);

/* Finds and opens a file of that @type, such as S_IFDIR. Returns -EINVAL for any other type. */
int safe_path_open(const char *path, mode_t type, int open_flags);

/* The ids of the user behind sudo, or -1, which chown() takes as "leave it". */
uid_t sudo_uid(void);
gid_t sudo_gid(void);
