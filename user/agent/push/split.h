/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Splits a profile into parts, one for each request. A part holds one service, and stays within
 * Pyroscope's limits. No sample is lost, but a stack that is too large is cut and marked
 * [truncated].
 */
#pragma once

#include "user/agent/push/series.h"

/* Pyroscope refuses a profile with more. */
#define MAX_PART_STACKS 16000

/* Pyroscope's rate limit refuses any request of 2 MB. The difference leaves room for the header. */
#define MAX_PART_SIZE 1900000

/* Pyroscope would cut a deeper stack at the leaf, which matters most. We cut it at the root. */
#define MAX_PART_DEPTH 1000

/* The samples have neither SERVICE_LABEL nor HOST_LABEL. */
struct part {
	const char *service, *host;
	const struct profile *profile;
};

/* Called for each part, which is valid only during the call. A negative errno ends the split. */
typedef int part_fn(void *context, const struct part *part);

/* @profile must come from series_relabel(), and gains a location. Returns 0 or a negative errno. */
int split_profile(struct profile *profile, part_fn *take, void *context);
