/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The libraries that a program will load, found as the dynamic loader does, but without running it
 * or anything of the program's. For a confined worker, since it reads untrusted files.
 */
#pragma once

#include <limits.h>

#include "base/vector.h"
#include "symbolize/side_file.h"

enum {
	NEEDED_FILE = SIDE_FIRST_FREE_KIND, /* at the path in ->text */
	NEEDED_REAL_PATH,		    /* of the same, which is left in ->text */
	NEEDED_LOADER_CACHE,
	NEEDED_FIRST_FREE_KIND,
};

/*
 * The broker_fn that the others need. It opens only what the owner of @program, a path, may read.
 * A process that has no broker, and so no rights to keep from itself, passes NULL.
 */
int needed_serve(void *program, struct broker_message *message);

/* Sets @path to the first that is @library (see names.h). Returns 0, -ENOENT or -ENOMEM. */
int needed_find(const char *program, const char *library, char path[PATH_MAX]);

/* Adds the real paths of @program and of them all, each with its NUL. Returns 0 or -ENOMEM. */
int needed_list(const char *program, char_vector *paths);
