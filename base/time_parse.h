/* SPDX-License-Identifier: BSD-2-Clause */
/* Points in time, as people write them. */
#pragma once

#include <stdint.h>

#define TIME_EXAMPLES \
	"2h (ago), 03:12, '2026-12-25 03:12', 2026-12-25T03:12:00Z or 20261225T031200Z"

/*
 * Parses an age, a date, a time of day or Unix seconds into *@timestamp, in ns since 1970. A time
 * with no zone is local. A time of day such as "03:12" means the first such time after @after. If
 * @after is 0, it means the last such time up to @now. Returns 0, -EINVAL or -ERANGE, and reports
 * nothing.
 */
int parse_time(const char *text, int64_t now, int64_t after, int64_t *timestamp);
