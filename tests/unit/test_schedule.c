// SPDX-License-Identifier: BSD-2-Clause
/* The clock here is a number, which the tests move on as a timer, an overrun or a suspend would. */
#include "tests/unit/unit.h"
#include "user/agent/schedule.h"

#define ORIGIN 1000

static struct schedule every(uint64_t interval, uint64_t duration)
{
	return (struct schedule){ .origin = ORIGIN, .interval = interval, .duration = duration };
}

#define expect(schedule, now, next, ...)                                               \
	do {                                                                           \
		struct schedule_step got = schedule_advance(schedule, ORIGIN + (now)); \
		struct schedule_step wanted = { __VA_ARGS__ };                         \
		assert_int_equal(got.close, wanted.close);                             \
		assert_int_equal(got.open, wanted.open);                               \
		assert_int_equal(got.skipped, wanted.skipped);                         \
		assert_int_equal(schedule_deadline(schedule), ORIGIN + (next));        \
	} while (0)

TEST(one_window_opens_as_the_other_closes)
{
	struct schedule schedule = every(60, 60);

	expect(&schedule, 0, 60, .open = true);
	expect(&schedule, 59, 60);
	expect(&schedule, 60, 120, .close = true, .open = true);
	expect(&schedule, 127, 180, .close = true, .open = true);
}

TEST(a_duty_cycle_rests_between_windows)
{
	struct schedule schedule = every(60, 10);

	expect(&schedule, 0, 10, .open = true);
	expect(&schedule, 12, 60, .close = true);
	expect(&schedule, 30, 60);
	expect(&schedule, 63, 70, .open = true);
	expect(&schedule, 70, 120, .close = true);
}

TEST(a_suspend_skips_slots_and_keeps_the_beat)
{
	struct schedule gapless = every(60, 60), duty = every(60, 10);

	expect(&gapless, 0, 60, .open = true);
	expect(&gapless, 3610, 3660, .close = true, .open = true, .skipped = 59);
	expect(&duty, 0, 10, .open = true);
	expect(&duty, 3630, 3660, .close = true, .skipped = 60);
	expect(&duty, 7202, 7210, .open = true, .skipped = 59);
}

TEST(an_overrun_leaves_no_sliver_of_a_window)
{
	struct schedule gapless = every(60, 60), duty = every(60, 10);

	expect(&gapless, 0, 60, .open = true);
	expect(&gapless, 119, 180, .close = true, .open = true, .skipped = 1);
	expect(&duty, 9, 60, .skipped = 1);
}

TEST(a_year_of_late_timers_adds_up_to_no_drift)
{
	struct schedule schedule = every(60000, 60000);

	for (uint64_t minute = 0; minute < 525600; minute++)
		expect(&schedule, minute * 60000 + random_below(500), (minute + 1) * 60000,
		       .close = minute > 0, .open = true);
}

/* Mostly a little late, and now and then by many intervals. */
static uint64_t lateness(uint64_t interval)
{
	return random_below(random_below(10) ? interval / 10 + 1 : 20 * interval);
}

static void check_random_wakeups(uint64_t interval, uint64_t duration)
{
	struct schedule schedule = every(interval, duration);
	uint64_t slots = 0;
	bool is_open = false;

	for (int wakeup = 0; wakeup < 200; wakeup++) {
		uint64_t now = schedule_deadline(&schedule) + lateness(interval);
		struct schedule_step step = schedule_advance(&schedule, now);
		uint64_t next = schedule_deadline(&schedule);

		assert_int_equal(step.close, is_open);
		assert_true(step.open || duration < interval);
		is_open = step.open;

		/* Every slot so far has had a window, or is counted as skipped. */
		slots += step.skipped + step.open;
		assert_int_equal(next - ORIGIN, slots * interval - is_open * (interval - duration));

		/* Nothing is caught up on, nor put off for longer than it need be. */
		assert_true(next > now);
		if (is_open)
			assert_in_range(next - now, duration / 2, duration + duration / 2 + 1);
		else
			assert_in_range(next - now, 1, interval);
	}
}

TEST(any_wakeups_account_for_every_slot)
{
	for (int round = 0; round < 2000; round++) {
		uint64_t interval = 2 + random_below(1000);

		check_random_wakeups(interval,
				     round % 2 ? interval : 2 + random_below(interval - 1));
	}
}

RUN_TESTS(T(one_window_opens_as_the_other_closes), T(a_duty_cycle_rests_between_windows),
	  T(a_suspend_skips_slots_and_keeps_the_beat), T(an_overrun_leaves_no_sliver_of_a_window),
	  T(a_year_of_late_timers_adds_up_to_no_drift), T(any_wakeups_account_for_every_slot))
