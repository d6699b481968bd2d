// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/collect/timeline.h"

#include "base/clock.h"
#include "base/util.h"
#include "user/capture/config/memory_budget.h"

/* We can be preempted between two clocks, so the closest of a few readings counts. */
#define READINGS 8

/* Far above their error, and below any step that is worth making. */
#define CLOCK_STEP NSEC_PER_MSEC

int timeline_add(tick_list *timeline, struct tick tick, uint64_t max_stacks)
{
	size_t limit = memory_limit(MEMORY_TICKS, MAX(MAX_TICKS, max_stacks));

	return timeline->count < limit ? vector_push(timeline, tick) : 0;
}

void timeline_move(tick_list *timeline, const uint32_t *places)
{
	size_t kept = 0;

	vector_for_each(tick, timeline) {
		tick->sample = places[tick->sample];
		if (tick->sample != SAMPLE_LEFT_OUT)
			timeline->items[kept++] = *tick;
	}
	timeline->count = kept;
}

int timeline_regroup(tick_list *timeline, struct profile *profile, regroup_fn *add, void *context)
{
	AUTO_FREE uint32_t *places = calloc(profile_sample_count(profile) + 1, sizeof(*places));
	int err = places ? profile_regroup(profile, add, context, places) : -ENOMEM;

	if (!err)
		timeline_move(timeline, places);
	return err;
}

int timeline_merge(tick_list *timeline, const tick_list *from, const uint32_t *places,
		   uint64_t max_stacks)
{
	vector_for_each(tick, from) {
		struct tick moved = *tick;

		moved.sample = places[tick->sample];
		if (moved.sample != SAMPLE_LEFT_OUT && timeline_add(timeline, moved, max_stacks))
			return -ENOMEM;
	}
	return 0;
}

uint64_t timeline_wall_offset(void)
{
	static uint64_t offset;
	uint64_t best = 0, least_gap = UINT64_MAX;

	for (int i = 0; i < READINGS; i++) {
		uint64_t before = kernel_clock_ns(), wall = clock_ns(CLOCK_REALTIME);
		uint64_t gap = kernel_clock_ns() - before;

		best = gap < least_gap ? wall - before - gap / 2 : best;
		least_gap = MIN(gap, least_gap);
	}
	if (magnitude((int64_t)(best - offset)) > CLOCK_STEP)
		offset = best;
	return offset;
}
