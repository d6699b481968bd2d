/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The folder of window files. Its own files are the regular ones whose names the pattern could
 * have given, and it touches no others. All of this can block. Failures are not reported.
 */
#pragma once

#include <stdio.h>

#include "base/vector.h"
#include "user/agent/file_pattern.h"

/* 0 is no limit. */
struct retention {
	uint64_t files, age, bytes;
};

/* A file that this run wrote. Its modification time only tells it from others. */
struct own_file {
	uint64_t modified;
	uint64_t written; /* by the history's clock */
};

/*
 * The wall clock can be set, and a file server has its own, so a file's date does not always say
 * when it was written. A run therefore keeps a clock that starts at CLOCK_REALTIME and that nobody
 * can set, and notes its own files by that.
 */
struct archive_history {
	uint64_t began;
	VECTOR(struct own_file) files; /* oldest first */
};

/* Start it at zero. A second call adds to it. */
struct pruning {
	uint64_t removed;
	uint64_t oldest_own; /* ->written of the first file in the history that is still there */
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
 * Removes the files that were written first until every limit holds, but never the last. Their
 * numbers give the order, if they have any. Otherwise files that are not in @history come before
 * those that are, and first of all those that are dated in the future, which count as written when
 * the history began. The age of an earlier run's file leaves out the longest gap in the dates since
 * then, which a wrong clock may have made. @now is by the history's clock.
 */
int archive_prune(const struct file_pattern *pattern, const struct retention *limits,
		  const struct archive_history *history, uint64_t now, struct pruning *pruning);
