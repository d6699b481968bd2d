// SPDX-License-Identifier: BSD-2-Clause
#include "tests/unit/unit.h"
#include "user/capture/collect/accumulator.h"
#include "user/capture/collect/collector.h"

#define PERIOD	10101010
#define PIDS	6
#define STACKS	8
#define CGROUPS 4

static const char *const cgroups[CGROUPS] = { "/t", "/t/a", "/t2", "/" };

/* What has gone into the slices, kept apart from the code under test. */
struct shared_counters {
	uint64_t counts[PIDS][CGROUPS][STACK_STATUSES];
	uint64_t lost, unnamed;
	int64_t duration;
};

static uint32_t add_frame(struct profile *profile, const char *file, const char *name, uint64_t at)
{
	int location = profile_add_location(profile);

	require(location >= 0);
	profile->locations.items[location].address = at;
	if (file)
		profile->locations.items[location].mapping = profile_add_mapping(
			profile, (struct profile_mapping){ .limit = 4096 }, file, "");
	require(!profile_add_line(profile, location,
				  &(struct profile_source){ .name = name, .system_name = name }));
	return location;
}

static void add_sample(struct capture_result *slice, struct shared_counters *shared_counters)
{
	struct profile *profile = slice->profile;
	uint64_t pid = random_below(PIDS), cgroup = random_below(CGROUPS),
		 leaf = random_below(STACKS);
	int64_t count = 1 + (int64_t)random_below(9), values[] = { count, count * PERIOD };
	enum stack_status status = random_below(STACK_STATUSES);
	enum marker marker = status == STACK_TRUNCATED ? MARKER_TRUNCATED : MARKER_INCOMPLETE;
	uint32_t stack[] = {
		add_frame(profile, "/lib/a.so", leaf ? "operator+" : "a.so+0x10", leaf),
		add_frame(profile, "/bin/program", "main", 1),
		marker_add(profile, marker),
	};
	struct label_set labels = {};

	require(!labels_add(profile, "zone", "east", 0, &labels));
	require(!labels_add(profile, "pid", NULL, 1 + pid, &labels));
	require(!labels_add(profile, "cgroup", cgroups[cgroup], 0, &labels));
	require(profile_add_sample(profile, &(struct profile_sample){
						    stack, status == STACK_WHOLE ? 2 : 3,
						    labels.labels, labels.count, values }) >= 0);
	slice->stats.stacks[status] += count;
	*(random_below(4) ? &slice->stats.in_kernel : &slice->stats.from_snapshot) += count;
	shared_counters->counts[pid][cgroup][status] += count;
	shared_counters->unnamed += leaf ? 0 : count;
}

/* It also looks at the sum now and then, which must not disturb it. */
static void add_slices(struct accumulator *accumulator, const struct accumulator_filter *filter,
		       struct shared_counters *shared_counters)
{
	for (int number = 0; number < 20; number++) {
		CLEANUP(capture_result_deinit)
		struct capture_result slice = { number, .profile = mode_new_profile((struct metric){
								MODE_CPU, .period = PERIOD }) };
		struct label_set labels = {};

		require(slice.profile);
		for (uint64_t i = random_below(40); i; i--)
			add_sample(&slice, shared_counters);
		shared_counters->lost += slice.stats.lost[LOST_MAP_FULL] = random_below(3);
		require(!labels_add(slice.profile, "zone", "east", 0, &labels));
		require(!collector_add_lost(slice.profile, &labels, lost_weight(&slice.stats)));
		slice.stats.samples = total_accounted(&slice.stats);
		slice.profile->time = 1000 + number;
		slice.profile->duration = number ? 100 + (int64_t)random_below(50) : NO_DURATION;
		shared_counters->duration += number ? slice.profile->duration : 0;
		require(!vector_push(
			&slice.unnamed,
			(struct unnamed_file){ profile_add_string(slice.profile, "/lib/a.so"), 1,
					       .is_stripped = true }));
		require(!accumulator_add(accumulator, &slice, filter));
		require(random_below(2) || accumulator_result(accumulator));
	}
}

static const char *frame_name(const struct profile *profile, uint32_t location)
{
	return profile_string(profile,
			      profile_frame_name(profile, &profile->locations.items[location], 0));
}

static uint64_t total_under(const struct profile *profile, const char *root)
{
	uint64_t total = 0;

	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		assert_string_equal(profile_string(profile, sample.labels[0].text), "east");
		assert_int_equal(sample.values[1], sample.values[0] * PERIOD);
		if (!strcmp(frame_name(profile, sample.locations[sample.depth - 1]), root))
			total += sample.values[0];
	}
	return total;
}

static const struct capture_result *checked_result(struct accumulator *accumulator)
{
	const struct capture_result *sum = accumulator_result(accumulator);

	require(sum);

	const struct capture_stats *stats = &sum->stats;

	assert_int_equal(total_under(sum->profile, "main"), stats->stacks[STACK_WHOLE]);
	assert_int_equal(total_under(sum->profile, "[truncated]"), stats->stacks[STACK_TRUNCATED]);
	assert_int_equal(total_under(sum->profile, "[incomplete]"),
			 stats->stacks[STACK_INCOMPLETE]);
	assert_int_equal(total_under(sum->profile, "[lost]"), total_lost(stats));
	assert_int_equal(total_under(sum->profile, "[rare stacks]"), stats->stacks[KIND_RARE]);
	assert_int_equal(stats->stacks[0] + stats->stacks[1] + stats->stacks[2] + stats->stacks[3],
			 stats->in_kernel + stats->from_snapshot);
	assert_int_equal(stats->samples, total_accounted(stats));
	return sum;
}

/* The sets have a bit for each pid and cgroup. */
static uint64_t expected(const struct shared_counters *shared_counters, unsigned int pids,
			 unsigned int groups)
{
	uint64_t total = shared_counters->lost;

	for (int pid = 0; pid < PIDS; pid++)
		for (int cgroup = 0; cgroup < CGROUPS; cgroup++)
			for (int status = 0; status < STACK_STATUSES; status++)
				if (pids >> pid & groups >> cgroup & 1)
					total += shared_counters->counts[pid][cgroup][status];
	return total;
}

TEST(slices_add_up)
{
	CLEANUP(accumulator_deinit) struct accumulator accumulator;
	struct shared_counters shared_counters = {};

	accumulator_init(&accumulator, DEFAULT_MAX_STACKS, 1U << LABEL_PID | 1U << LABEL_CGROUP);
	add_slices(&accumulator, NULL, &shared_counters);

	const struct capture_result *sum = checked_result(&accumulator);
	const struct profile *profile = sum->profile;

	assert_int_equal(sum->stats.samples, expected(&shared_counters, ~0U, ~0U));
	assert_int_equal(total_lost(&sum->stats), shared_counters.lost);
	assert_int_equal(profile_sample_count(profile), STACKS * STACK_STATUSES + 1);
	assert_int_equal(profile->time, 1001);
	assert_int_equal(profile->duration, shared_counters.duration);
	assert_int_equal(profile->mappings.count, 2);
	assert_string_equal(profile_string(profile, profile->mappings.items[0].file),
			    "/bin/program");
	require(sum->unnamed.count == 1 && sum->unnamed.items[0].is_stripped);
	assert_int_equal(sum->unnamed.items[0].samples, shared_counters.unnamed);

	char comment[64];

	snprintf(comment, sizeof(comment), "lost: %d of %d samples", (int)shared_counters.lost,
		 (int)sum->stats.samples);
	assert_int_equal(profile->comments.count, 5);
	assert_string_equal(profile_string(profile, profile->comments.items[2]), comment);
}

TEST(filters_take_a_subtree_and_not_its_namesake)
{
	static const struct {
		struct accumulator_filter filter;
		unsigned int pids, cgroups;
	} cases[] = {
		{ { "/t", 0 }, ~0U, 3 },   { { "t/", 0 }, ~0U, 3 },	 { { "/t/a", 0 }, ~0U, 2 },
		{ { "/", 0 }, ~0U, 15 },   { { NULL, 3 }, 1U << 2, 15 }, { { "/t2", 1 }, 1, 4 },
		{ { "/t/a/b", 0 }, 0, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(accumulator_deinit) struct accumulator accumulator;
		struct shared_counters shared_counters = {};

		accumulator_init(&accumulator, DEFAULT_MAX_STACKS, 1U << LABEL_PID);
		add_slices(&accumulator, &cases[i].filter, &shared_counters);
		assert_int_equal(checked_result(&accumulator)->stats.samples,
				 expected(&shared_counters, cases[i].pids, cases[i].cgroups));
	}
}

TEST(stacks_past_the_limit_are_merged_and_counted)
{
	CLEANUP(accumulator_deinit) struct accumulator accumulator;
	struct shared_counters shared_counters = {};

	accumulator_init(&accumulator, 10, 0);
	add_slices(&accumulator, NULL, &shared_counters);

	const struct capture_result *sum = checked_result(&accumulator);

	assert_int_equal(sum->stats.samples, expected(&shared_counters, ~0U, ~0U));
	assert_int_equal(total_lost(&sum->stats), shared_counters.lost);
	assert_in_range(profile_sample_count(sum->profile), 8 + CGROUPS, 10 + CGROUPS + 1);
}

TEST(cleared_accumulator_is_an_empty_profile_and_can_be_used_again)
{
	CLEANUP(accumulator_deinit) struct accumulator accumulator;
	struct shared_counters before = {}, after = {};

	accumulator_init(&accumulator, DEFAULT_MAX_STACKS, 0);
	add_slices(&accumulator, NULL, &before);
	accumulator_clear(&accumulator);

	const struct profile *empty = checked_result(&accumulator)->profile;

	assert_true(!profile_sample_count(empty) && empty->period == PERIOD && empty->duration);
	add_slices(&accumulator, NULL, &after);
	assert_int_equal(checked_result(&accumulator)->stats.samples, expected(&after, ~0U, ~0U));
}

RUN_TESTS(T(slices_add_up), T(filters_take_a_subtree_and_not_its_namesake),
	  T(stacks_past_the_limit_are_merged_and_counted),
	  T(cleared_accumulator_is_an_empty_profile_and_can_be_used_again))
