/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The agent's series of windows. A window is the profile of one slot of the schedule. This module
 * subscribes to the recorder for each slot, and passes the result to the stores and to ->finished.
 */
#pragma once

#include "user/agent/store.h"

/* Below this, cutting and naming a window would cost more than sampling it. */
#define MIN_WINDOW (100 * NSEC_PER_MSEC)

struct windows;

struct windows_options {
	uint64_t interval, duration;
	uint64_t count;			   /* or 0 to go on for ever */
	const struct store_options *store; /* or NULL to write no files */
	const struct store_options *marks; /* the same for the files of --marks */

	/*
	 * Called from the event loop with each finished window, which it must not keep. May be
	 * NULL.
	 */
	void (*finished)(void *context, const struct capture_result *window);
	void *context;
};

/*
 * Checks the output folders, and logs a failure. @options is copied, but what it points to is not.
 */
int windows_create(const struct windows_options *options, struct loop *loop,
		   struct windows **windows);

/* Destroy the recorder first, which cancels the unfinished windows. @windows may be NULL. */
void windows_destroy(struct windows *windows);

/* Opens the first window. */
int windows_start(struct windows *windows, struct recorder *recorder);

/*
 * Closes the open window, and opens no more. This also happens by itself after ->count windows, or
 * when the target has ended.
 */
void windows_stop(struct windows *windows);

/* Whether the series has stopped, and every window has been written or lost. */
bool windows_are_over(const struct windows *windows);

/* Returns the error that lost the last window, which has been logged, or 0. */
int windows_error(const struct windows *windows);

/* The counters belong to @windows, which keeps them up to date. */
const struct window_counters *windows_counters(const struct windows *windows);

/* Prints the counters as "key: value" lines, for `ctl status`. */
void windows_describe(const struct windows *windows, FILE *stream);
