/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns a trace's call stats into a profile, and into totals for each function. */
#pragma once

#include "user/profile/profile.h"
#include "user/trace/call_stats.h"
#include "user/trace/paths.h"

struct function_total {
	const char *name, *symbol; /* belong to the plan */
	bool is_overloaded;	   /* for the table: another symbol has this name too */
	uint64_t calls, self_time;
	uint64_t total_time; /* while it was anywhere in the chain */
	struct function_counters counters;
};

/* A zeroed one is empty. */
struct trace_result {
	struct profile *profile;
	VECTOR(struct function_total) functions; /* as in the plan */
	bool has_times;
	uint64_t calls, truncated, lost, cut_short;
	uint64_t without_paths; /* calls that lack the labels of their program and cgroup */
};

/* The facts about a trace that are not in its call stats. */
struct trace_setting {
	const struct plan *plan;
	const struct trace_paths *paths;
	uint64_t time, duration; /* as in a profile */
	bool has_times;

	/*
	 * The user's labels for each era from ->first_era on. Counts from earlier eras are left
	 * out.
	 */
	const string_list *labels;
	uint64_t first_era, last_era;
};

/* Fails as profile_add_sample() does. @result needs its deinit in either case. */
int trace_result_init(struct trace_result *result, const struct call_stats *call_stats,
		      const struct trace_setting *setting);
void trace_result_deinit(struct trace_result *result);
