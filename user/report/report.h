/* SPDX-License-Identifier: BSD-2-Clause */
/* From files to the view that was asked for, by pprof's steps and in pprof's order. */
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
 * With no inputs, the profile holds only marks. The caller destroys *@profile, whatever is
 * returned. Failures are reported.
 */
int report_prepare(const struct report_options *options, struct sample_filter *filter,
		   struct profile **profile, struct view *view);
