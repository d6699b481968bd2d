/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Limits the labels that profiled programs can publish into one profile. Labels are admitted in
 * order of arrival. Each key has its own limit on values, so that a key whose values never repeat,
 * such as a request id, cannot crowd out the others.
 */
#pragma once

#include "base/util.h"
#include "user/profile/profile.h"

/*
 * The most on one sample: libstacktap's thread and process labels, a trace id, a span id, and a
 * margin.
 */
#define MAX_PUBLISHED_LABELS 40

/* In one profile. No program is known to need a tenth of either. */
#define MAX_PUBLISHED_KEYS  1024
#define MAX_PUBLISHED_BYTES (16 * MIB)

#define TRACE_ID_LABEL "trace_id"
#define SPAN_ID_LABEL  "span_id"

struct label_text {
	const char *key, *value;
};

/* The owner sets ->max_values, ->max_sets and ->exempts_ids, and zeroes the rest. */
struct label_budget {
	size_t max_values; /* of one key */
	size_t max_sets;   /* distinct combinations */
	bool exempts_ids;  /* trace and span ids do not count toward the limits */

	struct interner keys, values, sets;
	VECTOR(size_t) value_counts; /* by key */
};

/* Returns a budget under which labels take only a small part of a profile's @max_stacks. */
struct label_budget label_budget_for(uint64_t max_stacks);
void label_budget_deinit(struct label_budget *budget);

/*
 * Admits the labels of one sample, at most MAX_PUBLISHED_LABELS. A label that does not fit gets a
 * NULL value. Returns the number of such labels, or -ENOMEM.
 */
int label_budget_admit(struct label_budget *budget, struct label_text *labels, size_t count);

/*
 * Like label_budget_admit(), for the published ones among *@count labels of @profile. It removes
 * the labels that do not fit, and updates *@count.
 */
int label_budget_filter(struct label_budget *budget, const struct profile *profile,
			struct profile_label *labels, size_t *count);
