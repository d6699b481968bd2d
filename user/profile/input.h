/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads a profile in whichever format it has: pprof or folded text, gzipped or not. Both functions
 * return 0, -ENOMEM, or another negative errno with @error filled in. They report nothing.
 */
#pragma once

#include "user/profile/reading.h"

int profile_parse(const void *data, size_t size, struct profile **profile,
		  struct read_error *error);

/* "-" is stdin. */
int profile_load(const char *path, struct profile **profile, struct read_error *error);
