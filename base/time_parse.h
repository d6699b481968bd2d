/* SPDX-License-Identifier: BSD-2-Clause */
/* Points in time, as people write them. */
#pragma once

#include <stdint.h>

#define TIME_EXAMPLES \
	"2h (ago), 03:12, '2026-12-25 03:12', 2026-12-25T03:12:00Z or 20261225T031200Z"

/*
 * Sets *@moment, in ns since 1970, from an age, a date, a time of day or Unix seconds. A time with
 * no zone is local. A time of day is the first after @after, or if that is 0 the last up to @now.
 * Returns 0, -EINVAL or -ERANGE, and reports nothing.
 */
int parse_time(const char *text, int64_t now, int64_t after, int64_t *moment);
