/* SPDX-License-Identifier: BSD-2-Clause */
/* Chooses samples by their frames and labels, as pprof does. Failures are reported. */
#pragma once

#include "base/parse.h"
#include "user/profile/tag_test.h"

/* The patterns of one list are alternatives, as are the tags of one key. All else must hold. */
struct filter_options {
	string_list focus, ignore, tags;
};

typedef VECTOR(struct pattern *) pattern_list;

struct sample_filter {
	pattern_list focus, ignore;
	VECTOR(struct tag_test) tags;
};

/* -EINVAL is wrong usage. Deinit the filter in any case. */
int sample_filter_init(struct sample_filter *filter, const struct filter_options *options);
void sample_filter_deinit(struct sample_filter *filter);

/* Once only: leaves *@profile the samples that pass, and warns of options that matched nothing. */
int sample_filter_apply(struct sample_filter *filter, struct profile **profile);
