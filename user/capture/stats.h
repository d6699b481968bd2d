/* SPDX-License-Identifier: BSD-2-Clause */
/* Where every sample went. */
#pragma once

#include "bpf/unwind_state.h"
#include "bpf/wait_records.h"

enum loss {
	LOST_MAP_FULL,
	LOST_RING_FULL,
	LOST_MAX_STACKS,
	LOSSES,
};

static inline const char *loss_name(enum loss loss)
{
	return (const char *[]){ "map_full", "ring_full", "max_stacks" }[loss];
}

static inline const char *stack_status_name(enum stack_status status)
{
	return (const char *[]){ "whole", "truncated", "incomplete" }[status];
}

/* samples = the sum of lost + the sum of stacks, and the latter = in_kernel + from_snapshot. */
struct capture_stats {
	uint64_t samples; /* of a whole capture, the kernel's own count */
	uint64_t lost[LOSSES];
	uint64_t lost_time; /* ns, in the modes in which that does not follow from the count */
	uint64_t stacks[STACK_STATUSES];
	uint64_t in_kernel, from_snapshot;

	uint64_t other_languages;   /* ticks that --language left out, which are no samples */
	uint64_t snapshots_refused; /* over their rate, and so among the incomplete */
	uint64_t labels_dropped;    /* samples that lack some label that their program published */
	uint64_t throttles;	    /* times that the kernel held back a CPU's ticks */
	uint32_t stride;	    /* what a tick counts for: now, or at most in a slice */
	uint64_t bpf_memory;
	uint64_t bpf_time; /* ns; 0 unless someone has switched the kernel's BPF statistics on */
};

static inline uint64_t total_lost(const struct capture_stats *stats)
{
	uint64_t total = 0;

	for (int loss = 0; loss < LOSSES; loss++)
		total += stats->lost[loss];
	return total;
}

static inline struct weight lost_weight(const struct capture_stats *stats)
{
	return (struct weight){ .count = total_lost(stats), .time = stats->lost_time };
}

static inline uint64_t total_accounted(const struct capture_stats *stats)
{
	return total_lost(stats) + stats->in_kernel + stats->from_snapshot;
}
