/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "user/profile/format/reading.h"

/*
 * Reads any producer's pprof, unpacked from @stored bytes; profile_parse() in input.h also takes it
 * gzipped. Returns 0, -ENOMEM, or -EBADMSG with @error filled in.
 */
int pprof_read(const void *data, size_t size, size_t stored, struct profile **profile,
	       struct read_error *error);

/* Whether the first @size bytes of a profile hold its time and its duration, as ours do. */
bool pprof_peek_time(const void *data, size_t size, int64_t *time, int64_t *duration);
