/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An accumulator adds up slices of one capture. The sum has the first slice's time, and the total
 * of their durations and counters. Functions that return int give 0 or -ENOMEM, after which the
 * accumulator should be cleared.
 */
#pragma once

#include "user/capture/collect/result.h"
#include "user/capture/collect/thinning.h"
#include "user/capture/config/modes.h"
#include "user/profile/merge.h"

/*
 * A sample must match both fields. The filter reads the cgroup and pid labels, so the capture has
 * to keep those, though the accumulator may drop them. Lost samples always pass, since nobody knows
 * whose they were.
 */
struct accumulator_filter {
	const char *cgroup; /* it and all below it, as a path from the v2 root; NULL for any */
	uint32_t pid;	    /* 0 for any */
};

struct accumulator {
	uint64_t max_stacks;
	unsigned int dropped_labels;
	size_t slices;		   /* added since the last clear */
	struct capture_result sum; /* as of the last accumulator_result() */
	struct thinned thinned;	   /* here, and not in the slices already */

	struct merge merge;
	struct thinning thinning;
	struct label_budget published;
	struct metric metric;
	int64_t time, duration;
	uint32_t main_mapping; /* where the one now in front belongs */
};

/*
 * The sum is thinned to @max_stacks. @dropped_labels has a bit for each enum task_label to leave
 * out.
 */
void accumulator_init(struct accumulator *accumulator, uint64_t max_stacks,
		      unsigned int dropped_labels);
void accumulator_deinit(struct accumulator *accumulator);

/* Frees what has been added. The accumulator is as new. */
void accumulator_clear(struct accumulator *accumulator);

/* Copies from @slice, which may itself be an accumulator's result. @filter may be NULL. */
int accumulator_add(struct accumulator *accumulator, const struct capture_result *slice,
		    const struct accumulator_filter *filter);

/*
 * The sum so far, with its comments, or NULL if out of memory. It stays the accumulator's, and
 * lasts until the next add or clear. With no slices it is a valid, empty profile.
 */
const struct capture_result *accumulator_result(struct accumulator *accumulator);

/* Both hand the sum over, and clear the accumulator. The second gives a shared result, or NULL. */
int accumulator_move(struct accumulator *accumulator, struct capture_result *result);
const struct capture_result *accumulator_take(struct accumulator *accumulator);
