/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The folder of window files. Its own files are the regular ones whose names the pattern could
 * have given, and it touches no others. All of this can block. Failures are not reported.
 */
#pragma once

#include <stdio.h>

#include "user/agent/file_pattern.h"

/* 0 is no limit. */
struct retention {
	uint64_t files, age, bytes;
};

/* Checks that files can be made, and finds the highest sequence number in use, or 0. */
int archive_inspect(const struct file_pattern *pattern, uint64_t *last_sequence);

/*
 * Has @write fill a new file, which appears whole or not at all. If the name is taken, *@window
 * moves on to the next free number, or without one, to the next free second.
 */
int archive_add(const struct file_pattern *pattern, struct window_name *window,
		int (*write)(FILE *stream, const void *data), const void *data);

/*
 * Removes the oldest files until every limit holds, and counts them in *@removed. The newest stays,
 * since a restart counts on from it, and so does @latest, which is older if the clock was set back.
 * A file's age goes by its modification time and @now, which is CLOCK_REALTIME.
 */
int archive_prune(const struct file_pattern *pattern, const struct retention *limits, uint64_t now,
		  struct window_name latest, uint64_t *removed);
