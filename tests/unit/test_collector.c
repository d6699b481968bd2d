// SPDX-License-Identifier: BSD-2-Clause
#include "tests/unit/unit.h"
#include "user/capture/collect/collector.h"

static struct capture_options options_for(uint64_t max_stacks)
{
	return (struct capture_options){ .frequency = 1000,
					 .max_stacks = max_stacks,
					 .task_labels = DEFAULT_TASK_LABELS };
}

static uint64_t profile_total(const struct profile *profile)
{
	uint64_t total = 0;

	for (size_t i = 0; i < profile_sample_count(profile); i++)
		total += profile_sample(profile, i).values[0];
	return total;
}

TEST(a_million_stacks_add_up_and_stop_taking_memory)
{
	struct capture_options options = options_for(1000);
	struct collecting shared = { .options = &options, .max_kernel_depth = MAX_KERNEL_FRAMES };
	CLEANUP(collector_deinit) struct collector collector;
	struct task_record task = {};
	uint64_t added = 0;

	require(!collector_init(&collector, &shared, &options.labels));
	for (uint32_t i = 0; i < 1000000; i++) {
		uint64_t frames[] = { frame_in_file(3, i), frame_in_file(3, 0) },
			 count = 1 + random_below(5);

		snprintf(task.identity.thread, COMM_SIZE, "%u", i);
		require(!collector_add(&collector,
				       &(struct raw_sample){ &task, frames, .user_depth = 2,
							     .weight.count = count },
				       false));
		added += count;
	}
	require(!collector_finish(&collector));

	assert_int_equal(profile_total(collector.profile), added);
	assert_int_equal(collector.stats.stacks[KIND_RARE] + collector.stats.stacks[KIND_WHOLE],
			 added);
	assert_in_range(profile_sample_count(collector.profile), 750 + 1, 1000 + 1);
	assert_true(collector_is_crowded(&collector));
	assert_true(collector.profile->locations.count +
			    interner_count(&collector.profile->strings) <
		    200000);
}

static const char *label(const struct profile *profile, const char *key)
{
	struct profile_sample sample = profile_sample(profile, 0);

	for (size_t i = 0; i < sample.label_count; i++)
		if (!strcmp(profile_string(profile, sample.labels[i].key), key))
			return profile_string(profile, sample.labels[i].text);
	return "none";
}

TEST(whatever_the_kernel_had_to_cut_is_marked)
{
	struct capture_options options = options_for(10);
	CLEANUP(collector_deinit) struct collector collector;
	struct task_record task = { .cgroup = { 2, true },
				    .exe = { 2, false },
				    .names = "b\0a\0sh\0bin" };
	const uint64_t kernel[] = { 3, 2, 1 };
	struct collecting shared = { .options = &options, .max_kernel_depth = ARRAY_SIZE(kernel) };

	require(!collector_init(&collector, &shared, &options.labels));
	require(!collector_add(&collector,
			       &(struct raw_sample){ &task, .kernel_addresses = kernel,
						     .kernel_depth = 3, .weight.count = 1 },
			       false));

	assert_string_equal(label(collector.profile, "cgroup"), "/a/b");
	assert_string_equal(label(collector.profile, "exe"), ".../bin/sh");
	assert_int_equal(collector.stats.stacks[STACK_TRUNCATED], 1);
}

RUN_TESTS(T(a_million_stacks_add_up_and_stop_taking_memory),
	  T(whatever_the_kernel_had_to_cut_is_marked))
