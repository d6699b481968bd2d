/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The libraries that a program will load, found as the dynamic loader does, but without running it
 * or anything of the program's. For a worker, since it reads untrusted files.
 */
#pragma once

#include <limits.h>

#include "base/vector.h"

/* Sets @path to the first that is @library (see names.h). Returns 0, -ENOENT or -ENOMEM. */
int needed_find(const char *program, const char *library, char path[PATH_MAX]);

/* Adds the real paths of @program and of them all, each with its NUL. Returns 0 or -ENOMEM. */
int needed_list(const char *program, char_vector *paths);
