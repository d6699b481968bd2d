/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The archive is the folder in which the agent keeps one file for each window. Only regular files
 * whose names match the file pattern belong to it, and no other file is touched.
 *
 * Every function here can block on the disk. They return 0 or a negative errno, and log nothing.
 */
#pragma once

#include <stdio.h>

#include "base/vector.h"
#include "user/agent/file_pattern.h"

/* The limits of --keep, --keep-for (in ns) and --max-size. 0 means no limit. */
struct retention {
	uint64_t files, age, bytes;
};

/* A file that this run wrote. Its modification time serves only to recognize it in a listing. */
struct own_file {
	uint64_t modified;
	uint64_t written; /* by the history's clock */
};

/*
 * The files that this run has written, and when.
 *
 * A modification time can be wrong, because the wall clock can be set and a file server has a clock
 * of its own. The history therefore has its own clock, which starts at CLOCK_REALTIME (->began) and
 * then follows CLOCK_BOOTTIME.
 */
struct archive_history {
	uint64_t began;
	VECTOR(struct own_file) files; /* oldest first */
};

/* The result of archive_prune(). The caller zeroes it, and a second call adds to ->removed. */
struct pruning {
	uint64_t removed;
	uint64_t oldest_own; /* ->written of the first file in the history that is still there */
};

/* Checks that files can be made, and finds the highest sequence number in use, or 0. */
int archive_inspect(const struct file_pattern *pattern, uint64_t *last_sequence);

/*
 * Creates a file and calls @write to fill it. The file appears complete or not at all. If the name
 * is taken, *@window advances to the next free sequence number, or to the next free second if the
 * pattern has no number.
 */
int archive_add(const struct file_pattern *pattern, struct window_name *window,
		int (*write)(FILE *stream, const void *data), const void *data);

/*
 * Removes the oldest files until every limit holds, but never the newest file. @now is read from
 * the history's clock.
 *
 * If the names have sequence numbers, those give the order. Otherwise the order is:
 *
 * - files dated in the future, whose age counts from the start of this run;
 * - files of earlier runs, by modification time. Their age leaves out the longest gap of more than
 *   a minute in the dates since then, which a wrong clock may have caused;
 * - the files in @history.
 */
int archive_prune(const struct file_pattern *pattern, const struct retention *limits,
		  const struct archive_history *history, uint64_t now, struct pruning *pruning);
