/* SPDX-License-Identifier: BSD-2-Clause */
/* The agent's counters, in Prometheus's text format. Their names are listed in docs/http.md. */
#pragma once

#include "user/agent/push/push.h"
#include "user/session/recorder.h"

#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

#define HTTP_STATUSES 600

struct metrics_sources {
	struct recorder *recorder;
	const struct window_counters *windows;
	const struct push *push; /* or NULL */
};

struct request_counters {
	uint64_t by_status[HTTP_STATUSES];
	uint64_t dropped;  /* clients that ran out of time, or hung up while they waited */
	uint64_t profiles; /* requests for a profile that are in progress */
};

/*
 * Returns 0 or a negative errno. *@text must start as NULL, and the caller frees it even after a
 * failure.
 */
int metrics_format(const struct metrics_sources *sources, const struct request_counters *requests,
		   char **text);
