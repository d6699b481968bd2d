// SPDX-License-Identifier: BSD-2-Clause
#include "tests/unit/unit.h"
#include "user/capture/collect/accumulator.h"
#include "user/capture/collect/collector.h"

#define SLICES 20

/* Returns the time that it added. */
static uint64_t add_random_wait(struct collector *collector, uint64_t *count)
{
	struct task_record task = { .identity.tid = 1 + random_below(8) };
	uint64_t frame = frame_in_file(3, random_below(8));
	struct raw_sample sample = {
		.task = &task,
		.user_frames = &frame,
		.user_depth = 1,
		.state = THREAD_RUNNING + random_below(THREAD_STATES),
		.weight = { .count = random_below(3), .time = 1 + random_below(1000000) },
	};

	if (sample.weight.count && sample.state >= THREAD_SLEEPING)
		sample.weight.queued = random_below(1000);
	require(!collector_add(collector, &sample, false));
	*count += sample.weight.count;
	return sample.weight.time + sample.weight.queued;
}

/* The collector leaves its frames blank, for naming to fill in. */
static void name_frames(struct collector *collector)
{
	hashmap_for_each(entry, &collector->user_frames) {
		char name[32];

		snprintf(name, sizeof(name), "f%d", (int)frame_offset(entry->key));
		require(!profile_add_line(
			collector->profile, entry->number,
			&(struct profile_source){ .name = name, .system_name = name }));
	}
}

static uint64_t sum_of_times(const struct profile *profile)
{
	uint64_t times[1 + THREAD_STATES], total = 0;

	mode_time_by_state(profile, times);
	for (int state = 0; state <= THREAD_STATES; state++)
		total += times[state];
	return total;
}

TEST(no_limit_on_stacks_loses_wall_time)
{
	for (uint64_t limit = 1; limit < 1000; limit *= 3) {
		struct capture_options options = { .mode = MODE_WALL,
						   .frequency = 99,
						   .max_stacks = limit,
						   .task_labels = 1U << LABEL_TID };
		struct collecting shared = { .options = &options, .max_kernel_depth = 1 };
		CLEANUP(accumulator_deinit) struct accumulator accumulator;
		uint64_t time = 0, count = 0;

		accumulator_init(&accumulator, limit, 0);
		for (int slice = 0; slice < SLICES; slice++) {
			CLEANUP(collector_deinit) struct collector collector;

			require(!collector_init(&collector, &shared, &options.labels));
			for (uint64_t i = random_below(50); i; i--)
				time += add_random_wait(&collector, &count);
			require(!collector_finish(&collector));
			name_frames(&collector);
			require(!accumulator_add(
				&accumulator,
				&(struct capture_result){ .profile = collector.profile,
							  .stats = collector.stats },
				NULL));
		}

		const struct capture_result *sum = accumulator_result(&accumulator);
		uint64_t times[1 + THREAD_STATES];

		require(sum);
		mode_time_by_state(sum->profile, times);
		assert_int_equal(sum_of_times(sum->profile), time);
		assert_int_equal(times[THREAD_ANY_STATE], sum->stats.lost_time);
		assert_int_equal(sum->stats.samples, count);
	}
}

RUN_TESTS(T(no_limit_on_stacks_loses_wall_time))
