/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Adds slices of one capture up into one result, whose stats add up as a slice's do. Its time is
 * the first slice's, and its duration their sum. Functions that return int give 0 or -ENOMEM,
 * after which the tally should be cleared.
 */
#pragma once

#include "user/capture/collect/result.h"
#include "user/capture/collect/thinning.h"
#include "user/profile/merge.h"

/*
 * Samples must meet both. It goes by their labels, so the capture has to keep those, though the
 * tally can drop them. Lost samples always pass, since nobody knows whose they were.
 */
struct tally_filter {
	const char *cgroup; /* it and all below it, as a path from the v2 root; NULL for any */
	uint32_t pid;	    /* 0 for any */
};

struct tally {
	uint64_t max_stacks;
	unsigned int dropped_labels;
	size_t slices;		   /* added since the last clear */
	struct capture_result sum; /* as of the last tally_result() */
	struct thinned thinned;	   /* here, and not in the slices already */

	struct merge merge;
	struct thinning thinning;
	struct label_budget published;
	enum capture_mode mode;
	int64_t period, time, duration;
	uint32_t main_mapping; /* where the one now in front belongs */
};

/*
 * The sum is thinned to @max_stacks. @dropped_labels has a bit for each enum task_label to leave
 * out.
 */
void tally_init(struct tally *tally, uint64_t max_stacks, unsigned int dropped_labels);
void tally_deinit(struct tally *tally);

/* Frees what has been added. The tally is as new. */
void tally_clear(struct tally *tally);

/* Copies from @slice, which may itself be a tally's result. @filter may be NULL. */
int tally_add(struct tally *tally, const struct capture_result *slice,
	      const struct tally_filter *filter);

/*
 * The sum so far, with its comments, or NULL if out of memory. It stays the tally's, and lasts
 * until the next add or clear. With no slices it is a valid, empty profile.
 */
const struct capture_result *tally_result(struct tally *tally);
