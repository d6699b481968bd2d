/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A bound on the labels that profiled programs can put into one profile. It goes by order of
 * arrival. A key whose values never repeat uses up its own share, and leaves the others theirs.
 */
#pragma once

#include "base/util.h"
#include "user/profile/profile.h"

/* On one sample: both of libstacktap's scopes at their fullest, two ids, and some to spare. */
#define MAX_PUBLISHED_LABELS 40

/* In one profile. No program is known to need a tenth of either. */
#define MAX_PUBLISHED_KEYS  1024
#define MAX_PUBLISHED_BYTES (16 * MIB)

#define TRACE_ID_LABEL "trace_id"
#define SPAN_ID_LABEL  "span_id"

struct label_text {
	const char *key, *value;
};

/* The owner sets the first three, and zeroes the rest. */
struct label_budget {
	size_t max_values; /* of one key */
	size_t max_sets;   /* distinct combinations */
	bool exempts_ids;  /* so that those of traces and spans cost nothing */

	struct interner keys, values, sets;
	VECTOR(size_t) value_counts; /* by key */
};

/* One that leaves most of a profile's @max_stacks to stacks. */
struct label_budget label_budget_for(uint64_t max_stacks);
void label_budget_deinit(struct label_budget *budget);

/*
 * Takes in one sample's labels, at most MAX_PUBLISHED_LABELS, and sets the value of each that it
 * has no room for to NULL. Returns how many those are, or -ENOMEM.
 */
int label_budget_admit(struct label_budget *budget, struct label_text *labels, size_t count);

/* The same for the published ones among *@count labels of @profile. It removes those. */
int label_budget_filter(struct label_budget *budget, const struct profile *profile,
			struct profile_label *labels, size_t *count);
