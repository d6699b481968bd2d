/* SPDX-License-Identifier: BSD-2-Clause */
/* The counters that account for every sample of a slice or a capture. */
#pragma once

#include "bpf/shared/unwind_state.h"
#include "bpf/shared/wait_records.h"

enum loss {
	LOST_MAP_FULL,
	LOST_RING_FULL,
	LOST_MAX_STACKS, /* there was no room even for their process's [rare stacks] */
	LOSSES,
};

static inline const char *loss_name(enum loss loss)
{
	return (const char *[]){ "map_full", "ring_full", "max_stacks" }[loss];
}

/*
 * The kinds of stack that a sample can have in a profile. The kernel counts the first four itself.
 */
enum stack_kind {
	KIND_WHOLE = STACK_WHOLE,
	KIND_TRUNCATED = STACK_TRUNCATED,
	KIND_INCOMPLETE = STACK_INCOMPLETE,
	KIND_RARE = STACK_DROPPED,
	RECORDED_KINDS,
	KIND_UNSAMPLED = RECORDED_KINDS, /* time without any sample */
	KIND_LOST,
	STACK_KINDS,
};

static inline const char *stack_status_name(enum stack_kind kind)
{
	return (const char *[]){
		"whole", "truncated", "incomplete", "rare", "unsampled", "lost"
	}[kind];
}

/*
 * These always hold: samples = sum(lost) + sum(stacks), and sum(stacks) = in_kernel +
 * from_snapshot.
 */
struct capture_stats {
	uint64_t samples; /* of a whole capture, the kernel's own count */
	uint64_t lost[LOSSES];
	uint64_t lost_time; /* ns, in the modes in which that does not follow from the count */
	uint64_t stacks[RECORDED_KINDS];
	uint64_t in_kernel, from_snapshot;
	uint64_t times[STACK_KINDS]; /* ns; only of a profile that has been named */
	unsigned int shed_labels;    /* enum task_label bits, given up for lack of room */

	uint64_t other_languages;   /* ticks that --language left out, which are no samples */
	uint64_t snapshots_refused; /* over their rate, and so among the incomplete */
	uint64_t labels_dropped;    /* samples that lack some label that their program published */
	uint64_t throttles;	    /* times that the kernel held back a CPU's ticks */
	uint64_t overruns;	    /* processes whose probes were removed for --max-slowdown */
	uint32_t stride;	    /* of --max-cpu: the current one, or the largest in a slice */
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

static inline uint64_t total_time(const uint64_t times[STACK_KINDS])
{
	uint64_t total = 0;

	for (int kind = 0; kind < STACK_KINDS; kind++)
		total += times[kind];
	return total;
}

/* A percentage with one decimal, rounded down so that 100.0 means all. */
static inline double share_whole(uint64_t whole, uint64_t all)
{
	return all ? (double)(uint64_t)((unsigned __int128)1000 * whole / all) / 10 : 0;
}

/* The share goes by time, as every view does. Lost samples and [rare stacks] are not whole. */
static inline double share_whole_by_time(const uint64_t times[STACK_KINDS])
{
	return share_whole(times[KIND_WHOLE], total_time(times));
}
