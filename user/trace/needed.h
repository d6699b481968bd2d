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
 * The broker_fn for the functions below. It opens only what the owner of @program, a path, may
 * read. A process without a broker passes NULL, and can then open whatever it has the right to.
 */
int needed_serve(void *program, struct broker_message *message);

/*
 * Sets @path to the first library of @program that matches @library. Returns 0, -ENOENT or -ENOMEM.
 */
int needed_find(const char *program, const char *library, char path[PATH_MAX]);

/* Adds the real paths of @program and its libraries, each with its NUL. Returns 0 or -ENOMEM. */
int needed_list(const char *program, char_vector *paths);
