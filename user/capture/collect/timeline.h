/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * When each of a profile's samples was taken. Times stay beside the profile until it is handed
 * over, so that they do not make equal stacks distinct. In --mode heap, the list has the key_id()
 * of each sample in place of a time, by which blocks in use find their stacks. A zeroed timeline is
 * empty, and functions that return int give 0 or -ENOMEM.
 */
#pragma once

#include "user/profile/regroup.h"

/* Unless --max-stacks is higher. Each takes about 400 bytes while the profile is being written. */
#define MAX_TICKS 500000

struct tick {
	union {
		uint64_t time; /* by kernel_clock_ns() */
		uint64_t site;
	};
	uint32_t pid, tid;
	uint32_t sample; /* its index in the profile */
	uint32_t past;	 /* for past_labels.h */
};

typedef VECTOR(struct tick) tick_list;

/* Past the limit, it does nothing: the sample is then in the profile without a time. */
int timeline_add(tick_list *timeline, struct tick tick, uint64_t max_stacks);

/* Sample N has become @places[N]. The ticks of one that is SAMPLE_LEFT_OUT are dropped. */
void timeline_move(tick_list *timeline, const uint32_t *places);

/* Calls profile_regroup(), and keeps the ticks on their samples. */
int timeline_regroup(tick_list *timeline, struct profile *profile, regroup_fn *add, void *context);

/* Adds the ticks of another profile, whose sample N has become @places[N]. */
int timeline_merge(tick_list *timeline, const tick_list *from, const uint32_t *places,
		   uint64_t max_stacks);

/* What makes Unix time of kernel_clock_ns(). It changes only if the wall clock has been set. */
uint64_t timeline_wall_offset(void);
