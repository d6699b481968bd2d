/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A snapshot on the control socket: its marks as CSV and a NUL, if it has any, and then gzipped
 * pprof. Both return 0 or a negative errno, and report nothing.
 */
#pragma once

#include <stdio.h>

#include "user/profile/profile.h"

int snapshot_body_write(FILE *stream, const struct profile *profile);

/* The caller destroys *@profile in either case. */
int snapshot_body_read(const char_vector *body, struct profile **profile);
