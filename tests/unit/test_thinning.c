// SPDX-License-Identifier: BSD-2-Clause
/* Random samples go through slices and their sum, and are compared with a shared counters. */
#include "tests/unit/unit.h"
#include "user/capture/collect/accumulator.h"
#include "user/capture/collect/collector.h"

#define PROCESSES 12
#define HOT_FRAME 0xffffff

struct bench {
	struct capture_options options;
	struct collecting shared;
	struct collector collector;
	struct accumulator accumulator;
	struct accumulator_filter filter;
	uint64_t times[PROCESSES], samples, clock;
};

static void start(struct bench *bench, enum capture_mode mode, uint64_t max_stacks)
{
	*bench = (struct bench){ .options = { .mode = mode,
					      .frequency = 1000,
					      .max_stacks = max_stacks,
					      .timeline = mode == MODE_CPU,
					      .task_labels = DEFAULT_TASK_LABELS } };
	bench->shared = (struct collecting){ .options = &bench->options, .max_kernel_depth = 1 };
	accumulator_init(&bench->accumulator, max_stacks, 0);
	require(!collector_init(&bench->collector, &bench->shared, &bench->options.labels));
}

static void stop(struct bench *bench)
{
	collector_deinit(&bench->collector);
	accumulator_deinit(&bench->accumulator);
	vector_deinit(&bench->options.filtered_pids);
}

/* The process is named by its number, which is also in the pid and in the sample's time. */
static void add(struct bench *bench, uint32_t process, uint32_t instance, uint64_t offset)
{
	struct task_record task = { .identity = { .pid = 1 + process + 1000 * instance,
						  .tid = 1 + instance },
				    .cgroup = { 1, true },
				    .names = "jobs" };
	uint64_t frame = frame_in_file(3, offset);
	struct raw_sample sample = { &task, &frame, .user_depth = 1, .weight.count = 1,
				     .time = ++bench->clock * 1000000 + process };

	snprintf(task.identity.process, COMM_SIZE, "%u", process);
	if (bench->options.mode != MODE_CPU)
		sample.weight.time = 1 + random_below(2000000);
	if (bench->options.mode == MODE_WALL) {
		sample.state = THREAD_RUNNING + random_below(THREAD_STATES);
		sample.weight.queued = sample.state >= THREAD_SLEEPING ? random_below(1000) : 0;
	}
	require(!collector_add(&bench->collector, &sample, false));
	bench->times[process % PROCESSES] += (sample.weight.time ?: 1000000) + sample.weight.queued;
	bench->samples++;
}

static const struct capture_result *cut(struct bench *bench)
{
	struct collector *collector = &bench->collector;

	require(!collector_finish(collector));
	hashmap_for_each(entry, &collector->user_frames) {
		char name[32];

		snprintf(name, sizeof(name), "%x", (int)frame_offset(entry->key));
		require(!profile_add_line(collector->profile, entry->number,
					  &(struct profile_source){ name, .system_name = name }));
	}
	require(!accumulator_add(&bench->accumulator,
				 &(struct capture_result){ .profile = collector->profile,
							   .stats = collector->stats,
							   .timeline = collector->timeline },
				 &bench->filter));
	collector_deinit(collector);
	require(!collector_init(collector, &bench->shared, &bench->options.labels));
	require(accumulator_result(&bench->accumulator));
	return &bench->accumulator.sum;
}

static const char *label_text(const struct profile *profile, size_t index, const char *key)
{
	struct profile_sample sample = profile_sample(profile, index);
	const struct profile_label *label =
		sample_label(&sample, profile_find_string(profile, key));

	require(label);
	return profile_string(profile, label->text);
}

static unsigned long process_of(const struct profile *profile, size_t index)
{
	return strtoul(label_text(profile, index, "process"), NULL, 10);
}

static uint64_t samples_in(const struct profile *profile, const char *function)
{
	uint64_t total = 0;

	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);
		const struct profile_location *leaf =
			&profile->locations.items[sample.locations[0]];

		if (!strcmp(profile_string(profile, profile_frame_name(profile, leaf, 0)),
			    function))
			total += sample.values[0];
	}
	return total;
}

static void check_totals(const struct bench *bench, const struct capture_result *sum)
{
	const struct profile *profile = sum->profile;
	uint64_t times[PROCESSES] = {}, rare = samples_in(profile, "[rare stacks]");

	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		times[process_of(profile, i)] += profile_sample(profile, i).values[1];
		assert_string_equal(label_text(profile, i, "cgroup"), "/jobs");
	}
	assert_memory_equal(times, bench->times, sizeof(times));
	assert_int_equal(sum->stats.samples, bench->samples);
	assert_int_equal(sum->stats.stacks[KIND_RARE], rare);
	assert_int_equal(sum->stats.stacks[KIND_WHOLE], bench->samples - rare);
	assert_false(rare &&
		     (profile_has_label(profile, "pid") || profile_has_label(profile, "tid")));
	assert_in_range(profile_sample_count(profile), 0,
			bench->options.max_stacks + (uint64_t)PROCESSES * THREAD_STATES);
	assert_int_equal(sum->timeline.count, bench->options.timeline ? bench->samples : 0);
	vector_for_each(tick, &sum->timeline)
		assert_int_equal(process_of(profile, tick->sample), tick->time % 1000000);
}

TEST(every_process_keeps_its_time_whatever_the_limits)
{
	for (int round = 0; round < 60; round++) {
		CLEANUP(stop) struct bench bench;
		uint64_t frames = 1 << random_below(12), instances = 1 << random_below(8);
		uint64_t max_bytes = 16 * KIB << random_below(8);

		start(&bench, round % 3, 1 + random_below(1 << random_below(11)));
		bench.accumulator.thinning.max_bytes = max_bytes;
		for (int slice = 0; slice < 5; slice++) {
			bench.collector.thinning.max_bytes = max_bytes;
			for (uint64_t i = random_below(1 << random_below(13)); i; i--)
				add(&bench, random_below(PROCESSES), random_below(instances),
				    random_below(frames));
			check_totals(&bench, cut(&bench));
		}
	}
}

TEST(ids_go_before_any_stack_does)
{
	CLEANUP(stop) struct bench bench;

	start(&bench, MODE_CPU, 100);
	for (uint32_t i = 0; i < 5000; i++)
		add(&bench, i % 2, i, i % 50);

	const struct capture_result *sum = cut(&bench);

	check_totals(&bench, sum);
	assert_int_equal(sum->stats.stacks[KIND_WHOLE], 5000);
	assert_false(profile_has_label(sum->profile, "pid"));
}

/* Each of the earlier stacks has more samples than the late one gets between two passes. */
TEST(hot_stack_that_starts_late_gets_in_and_one_that_ended_early_stays)
{
	for (int slice_length = 100; slice_length <= 100000; slice_length *= 1000) {
		CLEANUP(stop) struct bench bench;
		const struct capture_result *sum = NULL;

		start(&bench, MODE_CPU, 200);
		bench.options.timeline = false;
		for (int i = 0; i < 100000; i++) {
			add(&bench, 0, 0, i < 1000 ? 0xea : 0x1000 + i % 190);
			sum = i % 10000 == 9999 && slice_length == 100 ? cut(&bench) : sum;
		}
		for (int i = 0; i < 100000; i++) {
			add(&bench, 1, 0, i % 10 ? 0x10000 + i : HOT_FRAME);
			bench.collector.thinning.max_bytes = 1024 * MIB;
			sum = (i + 1) % slice_length ? sum : cut(&bench);
		}
		check_totals(&bench, sum);
		assert_in_range(samples_in(sum->profile, "ffffff"), 9500, 10000);
		assert_int_equal(samples_in(sum->profile, "ea"), 1000);
		assert_in_range(sum->profile->locations.count, 1, 400);
	}
}

TEST(filter_by_pid_finds_all_of_its_samples_in_a_full_slice)
{
	CLEANUP(stop) struct bench bench;

	start(&bench, MODE_CPU, 10);
	bench.filter.pid = 2001;
	require(!vector_push(&bench.options.filtered_pids, bench.filter.pid));
	for (uint32_t i = 0; i < 8000; i++)
		add(&bench, 0, i % 4, i);

	assert_int_equal(cut(&bench)->stats.samples, 2000);
}

TEST(only_owners_past_their_own_limit_are_lost_and_counted)
{
	CLEANUP(stop) struct bench bench;
	const uint64_t owners = DEFAULT_MAX_STACKS / 4, all = owners + 5000;

	start(&bench, MODE_OFF_CPU, 4000);
	for (uint32_t i = 0; i < 2 * all; i++) {
		add(&bench, i, 0, 0);
		if (i + 1 == all)
			cut(&bench);
	}

	const struct capture_result *sum = cut(&bench);
	uint64_t time = 0;

	for (int i = 0; i < PROCESSES; i++)
		time += bench.times[i];
	assert_int_equal(total_time(sum->stats.times), time);
	assert_int_equal(sum->stats.times[KIND_LOST], sum->stats.lost_time);
	assert_int_equal(sum->stats.stacks[KIND_RARE], owners);
	assert_int_equal(samples_in(sum->profile, "[lost]"), sum->stats.lost[LOST_MAX_STACKS]);
	assert_int_equal(total_accounted(&sum->stats), 2 * all);
}

RUN_TESTS(T(every_process_keeps_its_time_whatever_the_limits), T(ids_go_before_any_stack_does),
	  T(hot_stack_that_starts_late_gets_in_and_one_that_ended_early_stays),
	  T(filter_by_pid_finds_all_of_its_samples_in_a_full_slice),
	  T(only_owners_past_their_own_limit_are_lost_and_counted))
