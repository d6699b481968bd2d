/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The counts and times of a trace, copied out of the BPF maps. A chain is the list of traced
 * functions that a thread is in. An era is a period with one set of the user's labels, and a new
 * one also begins when the counts are cleared.
 */
#pragma once

#include "base/hashmap.h"
#include "user/trace/plan.h"

struct count_entry {
	struct trace_key key;
	struct trace_count count;
};

typedef VECTOR(struct function_counters) function_counter_list;

/* Descriptors of the maps in bpf/trace/call_stats.bpf.h. */
struct call_stat_maps {
	int functions, chains, counts, threads;
};

/* A zeroed one is empty. */
struct call_stats {
	VECTOR(struct count_entry) entries; /* a key can appear twice */
	VECTOR(struct chain_link) links;
	struct hashmap link_of;		 /* a chain's id -> index in ->links */
	function_counter_list functions; /* since the start */
};

/*
 * Reads the maps. Calls that are still running are given their time up to @now. While probes run,
 * the result may lack the very latest calls, but counts none twice. Returns 0 or a negative errno,
 * and logs nothing.
 */
int call_stats_read(struct call_stats *call_stats, const struct call_stat_maps *maps,
		    const struct trace_switches *switches, uint64_t now);

/* Deletes from the BPF map those entries of @call_stats that are from before @era. */
void call_stats_erase(const struct call_stats *call_stats, const struct call_stat_maps *maps,
		      uint64_t era);

/* Subtracts the @earlier counters from those of each function. */
void call_stats_subtract(struct call_stats *call_stats, const function_counter_list *earlier);

/* The innermost function of @chain, and its caller's chain. NULL for an enum chain_root. */
const struct chain_link *call_stats_link(const struct call_stats *call_stats, uint64_t chain);

void call_stats_deinit(struct call_stats *call_stats);
