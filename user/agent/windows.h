/* SPDX-License-Identifier: BSD-2-Clause */
/* The agent's series of windows: a subscriber for each slot of the schedule, and where it goes. */
#pragma once

#include "user/agent/store.h"

/* Below this, cutting and naming a window would cost more than sampling it. */
#define MIN_WINDOW (100 * NSEC_PER_MSEC)

struct windows;

struct windows_options {
	uint64_t interval, duration;
	uint64_t count;			   /* or 0 to go on for ever */
	const struct store_options *store; /* or NULL to write no files */
	const struct store_options *marks; /* likewise */

	/* Is shown each window that was sampled. May be NULL. */
	void (*finished)(void *context, const struct capture_result *window);
	void *context;
};

/* Checks the output, and reports a failure. @options is copied, but not what it points to. */
int windows_create(const struct windows_options *options, struct loop *loop,
		   struct windows **windows);

/* Destroy the recorder first: that cancels the windows that are unfinished. Takes NULL. */
void windows_destroy(struct windows *windows);

/* Opens the first window. */
int windows_start(struct windows *windows, struct recorder *recorder);

/* Closes the open window, and opens no more. So does the last window, or the target's end. */
void windows_stop(struct windows *windows);

/* Whether they have stopped, and each is written or lost. */
bool windows_are_over(const struct windows *windows);

/* Why the last window was lost, which has been reported, or 0 if it was not. */
int windows_error(const struct windows *windows);

/* Stays current for as long as the windows exist. */
const struct window_counters *windows_counters(const struct windows *windows);

/* Prints them as "key: value" lines. */
void windows_describe(const struct windows *windows, FILE *stream);
