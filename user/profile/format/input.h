/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads a profile in any format that has a reader, gzipped or not. The caller destroys *@profile.
 * Functions return 0, -ENOMEM, or another negative errno with @error filled in, and all but one
 * log nothing.
 */
#pragma once

#include "user/profile/format/reading.h"
#include "user/profile/sample_times.h"

int profile_parse(const void *data, size_t size, struct profile **profile,
		  struct read_error *error);

/* "-" is stdin. */
int profile_load(const char *path, struct profile **profile, struct read_error *error);

/* Reads a file of text, within the same limit, and turns UTF-16 into UTF-8. "-" is stdin. */
int input_load_text(const char *path, byte_vector *text, struct read_error *error);

/*
 * Logs a failure of profile_load(), and returns @err. A file @in_folder is only left out, with a
 * warning, and the result is then 0.
 */
int profile_load_failure(const char *path, int err, const struct read_error *error, bool in_folder);

/* Whether the first bytes of the file show that it is pprof from outside @range. */
bool profile_is_outside(const char *path, struct time_range range);
