/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The flame graph: one HTML file that holds the page from user/view/page/ and the whole profile.
 * Samples labelled pprof::base=true make it a comparison.
 */
#pragma once

#include <stdio.h>

#include "user/profile/profile.h"

/* How the page opens. Its reader can change the sample type and the grouping. */
struct html_options {
	const char *title;
	size_t sample_type;
	const char *group_by;	/* label key to root at first, or NULL */
	const char *unit;	/* --unit, or NULL for automatic */
	bool is_comparison;	/* even if a filter has left nothing of the base */
	const mark_list *marks; /* to draw if the samples have times, or NULL */
};

/* Every location in use must have a line. Returns 0 or a negative errno. */
int html_write(FILE *stream, const struct profile *profile, const struct html_options *options);
