/* SPDX-License-Identifier: BSD-2-Clause */
/* Cuts a profile into parts of one service each, within Pyroscope's limits. No sample is lost. */
#pragma once

#include "user/agent/push/series.h"

/* Pyroscope refuses a profile with more. */
#define MAX_PART_STACKS 16000

/* Its rate limit never lets 2 MB through at once. The rest of that is left for the header. */
#define MAX_PART_SIZE 1900000

/* It would cut a deeper stack at the leaf's end, which is the one that matters. */
#define MAX_PART_DEPTH 1000

/* The samples have neither SERVICE_LABEL nor HOST_LABEL. */
struct part {
	const char *service, *host;
	const struct profile *profile;
};

/* The part lasts for the call. An error ends the split. */
typedef int part_fn(void *context, const struct part *part);

/* Takes a result of series_relabel(), and may add to it. Returns 0 or a negative errno. */
int split_profile(struct profile *profile, part_fn *take, void *context);
