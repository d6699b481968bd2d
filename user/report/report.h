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
	string_list inputs, bases;
	struct span span; /* of the inputs; the bases give all other times */
	mark_list marks;
	bool normalize;

	bool symbolize;
	string_list debug_folders;

	struct label_frames label_frames;
	const char *sample_type, *group_by, *unit; /* or NULL */
	bool lines;
};

/*
 * Sets *@profile, and a @view that points to it. With no inputs, the profile holds only marks. The
 * caller destroys *@profile even after a failure. Failures are logged.
 */
int report_prepare(const struct report_options *options, struct sample_filter *filter,
		   struct profile **profile, struct view *view);
