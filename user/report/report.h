/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Loads, compares, names and filters profiles for `report`, with the same steps and order as pprof.
 */
#pragma once

#include "user/profile/filter.h"
#include "user/profile/label_frames.h"
#include "user/profile/view.h"
#include "user/report/inputs.h"

struct report_options {
	struct inputs inputs, bases;
	struct span span;
	struct span base_span; /* if it is not given, the bases give all times outside ->span */
	struct filter_options filter;
	bool wants_history; /* for a page; see inputs_load() */
	mark_list marks;
	bool normalize;

	bool symbolize;
	string_list debug_folders;

	struct label_frames label_frames;
	const char *sample_type, *group_by, *unit; /* or NULL */
	bool lines, by_total;
};

/* What a view points to. */
struct report_data {
	struct profile *profile;
	struct history history;
};

void report_data_deinit(struct report_data *data);

/*
 * Both fill in a zeroed @data, and a @view of it. The caller deinits @data even after a failure.
 * Failures are logged. With no inputs, the profile holds only marks.
 */
int report_prepare(const struct report_options *options, struct report_data *data,
		   struct view *view);

/* This one loads only the list of windows, and an empty profile. */
int report_prepare_history(const struct report_options *options, struct report_data *data,
			   struct view *view);

static inline bool report_has_base(const struct report_options *options)
{
	return options->bases.paths.count || span_is_given(&options->base_span);
}
