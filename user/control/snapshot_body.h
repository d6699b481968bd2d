/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The body of the answer to `snapshot`. If the profile has marks, it starts with those as CSV and a
 * NUL. Gzipped pprof follows. Both functions return 0 or a negative errno, and log nothing.
 */
#pragma once

#include <stdio.h>

#include "user/profile/profile.h"

int snapshot_body_write(FILE *stream, const struct profile *profile);

/* The caller destroys *@profile even after a failure. */
int snapshot_body_read(const char_vector *body, struct profile **profile);
