/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Gives the samples of each window that window's time, so that a page can choose among them.
 * Functions return 0 or an error of merge_add().
 */
#pragma once

#include "user/history/history.h"
#include "user/profile/merge.h"

/* A zeroed one is ready, once it has a history to fill. */
struct window_times {
	struct history *history;
	int64_t width; /* of the spans into which windows are joined, or 0 while they are not */
};

/* Adds @window to @merge. If that has grown too large, neighbouring windows are joined. */
int window_times_add(struct window_times *times, struct merge *merge, struct profile *window);
