/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs a capture for stacktap top, and shows its sum so far. Failures are reported. */
#pragma once

#include "user/capture/config/options.h"

struct top_options {
	uint64_t interval, duration; /* the latter 0 for no end */
	const char *path; /* written at the end; if NULL, s saves under a new name each time */
	int ready_fd;	  /* or -1 */

	/* Without a terminal. */
	uint64_t limit;
	const char *group_by;
};

int top_run(const struct capture_options *capture, const struct top_options *options);
