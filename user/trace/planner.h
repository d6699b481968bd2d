/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Makes a plan, inside the confined worker. That has no stderr, so messages are returned as text.
 */
#pragma once

#include "user/trace/plan.h"

struct plan_remarks {
	char problem[PLAN_MESSAGE_SIZE]; /* for a failure other than -ENOMEM */

	size_t left_out; /* functions that match and cannot be traced */
	char first_left_out[PLAN_MESSAGE_SIZE];
	bool lacks_landings;
};

/* Fills @plan and @remarks, which start out zeroed. Returns 0 or a negative errno. */
int planner_run(const struct plan_request *request, struct plan *plan,
		struct plan_remarks *remarks);
