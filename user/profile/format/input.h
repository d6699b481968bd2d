/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads a profile in whichever format it has: pprof or folded text, gzipped or not. A result is 0,
 * -ENOMEM, or another negative errno with @error filled in. Nothing is reported.
 */
#pragma once

#include "user/profile/format/reading.h"

int profile_parse(const void *data, size_t size, struct profile **profile,
		  struct read_error *error);

/* "-" is stdin. */
int profile_load(const char *path, struct profile **profile, struct read_error *error);

/* Reads a file of text, within the same limit, and turns UTF-16 into UTF-8. "-" is stdin. */
int input_load_text(const char *path, byte_vector *text, struct read_error *error);

/* Whether @path is a gzipped profile that says in its first bytes when it was taken. */
bool profile_peek_time(const char *path, int64_t *time, int64_t *duration);
