/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * --focus, --ignore and --tag: selects samples by frames and labels, as pprof does. Logs failures.
 */
#pragma once

#include "base/parse.h"
#include "user/profile/tag_test.h"

/*
 * A sample passes if it matches any focus pattern, no ignore pattern, and for each key in ->tags,
 * any test of that key. An empty list lets every sample pass.
 */
struct filter_options {
	string_list focus, ignore, tags;
};

typedef VECTOR(struct pattern *) pattern_list;

struct sample_filter {
	pattern_list focus, ignore;
	VECTOR(struct tag_test) tags;
};

/* Returns 0, -ENOMEM, or -EINVAL for a bad pattern. Deinit the filter even after a failure. */
int sample_filter_init(struct sample_filter *filter, const struct filter_options *options);
void sample_filter_deinit(struct sample_filter *filter);

/*
 * Replaces *@profile with the samples that pass, and warns of options that matched nothing. A
 * filter can be applied only once, since it caches its matches by string index.
 */
int sample_filter_apply(struct sample_filter *filter, struct profile **profile);
