/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads a profile in any format that has a reader, gzipped or not. The caller destroys *@profile.
 * Functions return 0, -ENOMEM, or another negative errno with @error filled in, and log nothing.
 */
#pragma once

#include "user/profile/format/reading.h"

int profile_parse(const void *data, size_t size, struct profile **profile,
		  struct read_error *error);

/* "-" is stdin. */
int profile_load(const char *path, struct profile **profile, struct read_error *error);

/* Reads a file of text, within the same limit, and turns UTF-16 into UTF-8. "-" is stdin. */
int input_load_text(const char *path, byte_vector *text, struct read_error *error);

/*
 * Reads the time and the duration from the first bytes of gzipped pprof, without loading the rest.
 * Returns false if they are not there.
 */
bool profile_peek_time(const char *path, int64_t *time, int64_t *duration);
