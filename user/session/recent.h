/* SPDX-License-Identifier: BSD-2-Clause */
/* The results of the last seconds, and their sum. Functions that return int give 0 or -ENOMEM. */
#pragma once

#include "base/clock.h"
#include "user/capture/collect/accumulator.h"

/* Results are kept while they add up to about this much. The last one always is. */
#define RECENT_TIME (2 * NSEC_PER_SEC)

/* The owner initialises ->accumulator, and zeroes the rest. */
struct recent {
	struct accumulator accumulator;
	VECTOR(const struct capture_result *) results;
};

void recent_deinit(struct recent *recent);
void recent_clear(struct recent *recent);

/* Holds @result, which must be a shared one. */
int recent_add(struct recent *recent, const struct capture_result *result);

/* Returns NULL if out of memory. The sum lasts until the next call of this or of a clear. */
const struct capture_result *recent_sum(struct recent *recent);
