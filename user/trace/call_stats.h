/* SPDX-License-Identifier: BSD-2-Clause */
/* What a trace has counted, as plain data that is copied out of the kernel. */
#pragma once

#include "base/hashmap.h"
#include "user/trace/plan.h"

struct booking {
	struct trace_key key;
	struct trace_count count;
};

typedef VECTOR(struct function_counters) function_counter_list;

/* Descriptors of the maps in bpf/trace/call_stats.bpf.h. */
struct book_maps {
	int functions, chains, counts, threads;
};

/* A zeroed one is empty. */
struct call_stats {
	VECTOR(struct booking) bookings; /* a key can come twice */
	VECTOR(struct chain_link) links;
	struct hashmap link_of;		 /* a chain's id -> index in ->links */
	function_counter_list functions; /* since the start */
};

/*
 * Calls that are still running get their time up to @now. While probes run, the call stats may lack
 * the latest of it, but have nothing twice. These return 0 or a negative errno, and report nothing.
 */
int call_stats_read(struct call_stats *call_stats, const struct book_maps *maps,
		    const struct trace_switches *switches, uint64_t now);

/* Removes from the kernel's counts all of those in @call_stats that are from before @era. */
void call_stats_erase(const struct call_stats *call_stats, const struct book_maps *maps,
		      uint64_t era);

/* Takes away from each function's counters what they were @earlier. */
void call_stats_subtract(struct call_stats *call_stats, const function_counter_list *earlier);

/* NULL for one of the roots. */
const struct chain_link *call_stats_link(const struct call_stats *call_stats, uint64_t chain);

void call_stats_deinit(struct call_stats *call_stats);
