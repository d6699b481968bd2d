/* SPDX-License-Identifier: BSD-2-Clause */
/* Answers from the windows that the agent has stored. It reads files, and so is for an async task.
 */
#pragma once

#include "user/agent/http/http_query.h"
#include "user/profile/format/format.h"
#include "user/report/inputs.h"

/* One answer is made from at most this many, on each side of a comparison. */
#define MAX_SERVED_WINDOWS 1440

/* ->folder is NULL if the agent stores no pprof. */
struct http_archive {
	const char *folder;
	struct folder_filter filter;
};

/*
 * Writes the query's range of time. With @has_overview, the page also gets the load of all windows,
 * and the default range is the last window. Returns 0, -ENOENT if a range has no window, -E2BIG if
 * it has too many, or another negative errno.
 */
int http_history_write(FILE *stream, const struct format *format,
		       const struct http_archive *archive, const struct http_ranges *ranges,
		       bool has_overview);
