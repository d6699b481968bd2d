/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * --focus, --ignore and --tag select samples by frames and labels. --hide and --show then select
 * their frames. All work as in pprof. Failures are logged.
 */
#pragma once

#include "base/parse.h"
#include "user/profile/tag_test.h"

/*
 * A sample passes if it matches any focus pattern, no ignore pattern, and for each key in ->tags,
 * any test of that key. An empty list lets every sample pass.
 */
struct filter_options {
	string_list focus, ignore, tags, hide, show;
};

typedef VECTOR(struct pattern *) pattern_list;

struct sample_filter {
	pattern_list focus, ignore, hide, show;
	bool is_quiet; /* about options that match nothing */
	VECTOR(struct tag_test) tags;
};

static inline bool filter_options_are_empty(const struct filter_options *options)
{
	return !(options->focus.count + options->ignore.count + options->tags.count +
		 options->hide.count + options->show.count);
}

/* Compiles the pattern of a @flag. Returns 0, -ENOMEM, or -EINVAL if it is bad. */
int filter_compile(const char *flag, const char *text, struct pattern **pattern);

/* Returns 0, -ENOMEM, or -EINVAL for a bad pattern. Deinit the filter even after a failure. */
int sample_filter_init(struct sample_filter *filter, const struct filter_options *options);
void sample_filter_deinit(struct sample_filter *filter);

/*
 * Replaces *@profile with the samples that pass, and warns of options that matched nothing. A
 * filter can be applied only once, since it caches its matches by string index.
 */
int sample_filter_apply(struct sample_filter *filter, struct profile **profile);
