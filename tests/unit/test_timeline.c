// SPDX-License-Identifier: BSD-2-Clause
#include "tests/unit/unit.h"
#include "user/capture/usdt/annotate.h"
#include "user/capture/usdt/past_labels.h"

#define KEYS 3

/* The slow way: the label that @tick should have for @key, or -1. */
static int expected(const past_label_list *labels, const struct tick *tick, uint32_t key)
{
	int best = -1;

	for (size_t i = 0; i < labels->count; i++) {
		const struct past_label *label = &labels->items[i];

		if (label->key == key && label->from <= tick->time && tick->time <= label->to &&
		    label->owner == (label->is_for_thread ? tick->tid : tick->pid) &&
		    (best < 0 || label->is_for_thread || !labels->items[best].is_for_thread))
			best = (int)i;
	}
	return best;
}

static int assigned(const past_label_list *labels, const struct interner *sets,
		    const struct tick *tick, uint32_t key)
{
	const uint32_t *set = interner_data(sets, tick->past);

	for (size_t i = 0; i < interner_size(sets, tick->past) / sizeof(*set); i++)
		if (labels->items[set[i]].key == key)
			return (int)set[i];
	return -1;
}

static void test_each_tick_gets_the_labels_that_cover_it(void **state)
{
	(void)state;
	for (unsigned int seed = 1; seed <= 200; seed++) {
		AUTO_VECTOR past_label_list labels = {};
		AUTO_VECTOR tick_list ticks = {};
		CLEANUP(interner_deinit) struct interner sets = {};

		srandom(seed);
		for (int i = 0; i < MAX_PAST_OVERLAP; i++) {
			uint64_t from = random() % 100;
			uint32_t tid = random() % 6;
			struct past_label label = { from, from + random() % 40, random() % 6,
						    random() % 2, .key = random() % KEYS };

			require(!vector_push(&labels, label));
			require(!vector_push(&ticks, (struct tick){ .time = random() % 140,
								    .pid = tid / 2,
								    .tid = tid }));
		}
		assert_int_equal(past_labels_assign(&labels, &ticks, &sets), 0);
		vector_for_each(tick, &ticks)
			for (uint32_t key = 0; key < KEYS; key++)
				assert_int_equal(assigned(&labels, &sets, tick, key),
						 expected(&labels, tick, key));
	}
}

static void test_labels_past_the_limits_are_counted(void **state)
{
	AUTO_VECTOR past_label_list labels = {};
	AUTO_VECTOR tick_list ticks = {};
	CLEANUP(interner_deinit) struct interner sets = {};

	(void)state;
	require(!vector_push(&ticks, (struct tick){ .time = 5 }));
	for (uint32_t key = 0; key < 100; key++)
		require(!vector_push(&labels, (struct past_label){ .to = 9, .key = key }));
	assert_int_equal(past_labels_assign(&labels, &ticks, &sets), 100 - MAX_PAST_KEYS);
}

static void test_timeline_is_bounded(void **state)
{
	AUTO_VECTOR tick_list ticks = {};

	(void)state;
	for (int i = 0; i < MAX_TICKS + 10; i++)
		require(!timeline_add(&ticks, (struct tick){}, 1));
	assert_int_equal(ticks.count, MAX_TICKS);
	require(!timeline_add(&ticks, (struct tick){}, MAX_TICKS + 1));
	assert_int_equal(ticks.count, MAX_TICKS + 1);
}

static void test_samples_without_a_time_are_kept_and_told(void **state)
{
	CLEANUP(capture_result_deinit)
	struct capture_result plain = { .profile = profile_create(), .stats.in_kernel = 5 },
			      done = {};
	struct profile_value_type type;
	struct profile_sample five = { .locations = &(uint32_t){ 0 },
				       .depth = 1,
				       .values = &(int64_t){ 5 } };

	(void)state;
	require(plain.profile && !profile_value_type(plain.profile, "samples", "count", &type));
	require(!vector_push(&plain.profile->sample_types, type));
	require(!profile_add_location(plain.profile) && !profile_add_sample(plain.profile, &five));
	for (uint64_t time = 1; time <= 2; time++)
		require(!timeline_add(&plain.timeline, (struct tick){ .time = time }, 1));
	require(!annotate(&plain, &(struct journal){}, &(struct capture_options){}, &done));

	require(profile_sample_count(done.profile) == 3 && done.profile->comments.count == 1);
	for (size_t i = 0; i < 3; i++) {
		assert_int_equal(profile_sample(done.profile, i).values[0], i < 2 ? 1 : 3);
		assert_int_equal(profile_sample(done.profile, i).label_count, i < 2);
	}
	assert_string_equal(profile_string(done.profile, done.profile->comments.items[0]),
			    "samples without a time: 3");
}

static void test_journal_is_bounded(void **state)
{
	CLEANUP(journal_deinit) struct journal many = {}, large = {};
	char text[1000];
	struct program_event mark = { .type = USDT_MARK, .name = "name", .value = "" };

	(void)state;
	for (int i = 0; i < MAX_JOURNAL_ENTRIES + 7; i++)
		require(!journal_add(&many, &mark));
	assert_int_equal(many.lost, 7);

	mark.value = text;
	for (int i = 0; i < 20000; i++) {
		snprintf(text, sizeof(text), "%0999d", i);
		require(!journal_add(&large, &mark));
	}
	assert_int_equal(large.marks.count + large.lost, 20000);
	assert_in_range(large.marks.count, 16000, MAX_JOURNAL_TEXT / sizeof(text) + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_tick_gets_the_labels_that_cover_it),
		cmocka_unit_test(test_labels_past_the_limits_are_counted),
		cmocka_unit_test(test_timeline_is_bounded),
		cmocka_unit_test(test_samples_without_a_time_are_kept_and_told),
		cmocka_unit_test(test_journal_is_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
