/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Copies samples from any number of profiles into one, with only the tables that they need. With
 * an edit function, this is also how a profile is filtered, split or rewritten.
 *
 * As in pprof, the time is the earliest, durations add up, the period is the longest, and each
 * comment is kept once. Only the sample types that all profiles have remain, each in its finest
 * unit. A sample whose values are all zero is left out.
 */
#pragma once

#include "user/profile/profile.h"

/* A zeroed merge is empty. */
struct merge {
	struct profile *profile; /* NULL before the first add, and an add may replace it */
	struct interner mappings, locations; /* keys of the merged entries, by index */
};

/* An editable copy of a sample that is about to be merged. Its indexes are those of the source. */
struct sample_draft {
	size_t index;
	VECTOR(uint32_t) locations;
	VECTOR(struct profile_label) labels;
	int64_t *values;
};

/*
 * merge_add() calls this for each sample of @from, and it may change the draft. It returns 1 to
 * keep the draft, 0 to drop it, or a negative errno. It may add strings and locations to the source
 * profile for the draft to use, but no samples.
 */
typedef int merge_edit_fn(void *context, const struct profile *from, struct sample_draft *draft);

/* Returned in place of 1, this keeps the draft and asks for another draft of the same sample. */
#define MERGE_AGAIN 2

/*
 * Adds the samples of @from. @edit may be NULL. Returns 0, an error from @edit, -ENOMEM,
 * -EOVERFLOW, or -EDOM if the profiles share no sample type. Nothing is logged. After any error but
 * -EDOM, a part of @from may have been added.
 */
int merge_add(struct merge *merge, const struct profile *from, merge_edit_fn *edit, void *context);

/* Hands over the profile, and leaves the merge zeroed. */
struct profile *merge_take(struct merge *merge);
void merge_deinit(struct merge *merge);

/* Replaces *@profile with its edited copy, unless that fails. */
int profile_rewrite(struct profile **profile, merge_edit_fn *edit, void *context);
