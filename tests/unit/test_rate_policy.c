// SPDX-License-Identifier: BSD-2-Clause
/* The controller of --max-cpu, against simulated agents. */
#include "base/clock.h"
#include "tests/unit/unit.h"
#include "user/capture/config/rate_policy.h"

#define STEPS_PER_ROUND 40
#define STEP		(250 * NSEC_PER_MSEC)
#define ROUND		(STEPS_PER_ROUND * STEP)
#define CPUS		0.01

/* Costs are in budgets: an agent that spends 1 is just at its limit. */
struct load {
	double fixed, at_full_rate;
	unsigned int noise; /* percent, either way */
	bool in_bursts;	    /* all at a window's end */
};

struct outcome {
	unsigned int changes;
	double cost;
};

static struct outcome simulate(struct rate_policy *pace, uint64_t frequency, struct load load,
			       int rounds)
{
	struct rate_policy_limits limits = { CPUS, ROUND, frequency };
	struct outcome outcome = {};

	for (int step = 0; step < rounds * STEPS_PER_ROUND; step++) {
		double cost = load.fixed + load.at_full_rate / pace->stride;
		uint32_t before = pace->stride;

		cost *= (double)(100 - load.noise + random_below(2 * load.noise + 1)) / 100;
		if (load.in_bursts)
			cost *= step % STEPS_PER_ROUND ? 0 : STEPS_PER_ROUND;
		*pace = rate_policy_step(*pace, &limits, STEP, (uint64_t)(cost * CPUS * STEP));
		assert_in_range(pace->stride, 1, frequency);
		assert_int_equal(pace->stride & (pace->stride - 1), 0);
		outcome.changes += pace->stride != before;
		outcome.cost += cost / (rounds * STEPS_PER_ROUND);
	}
	return outcome;
}

TEST(a_steady_load_settles_within_the_budget_and_never_rises_again)
{
	for (int i = 0; i < 500; i++) {
		struct load load = { (double)random_below(70) / 100,
				     (double)random_below(10000) / 100, 10, random_below(2) };
		struct rate_policy pace = RATE_POLICY_START;
		struct outcome all = simulate(&pace, 999, load, 300);

		/* Every change was a step down, and the last one was needed. */
		assert_int_equal(1U << all.changes, pace.stride);
		assert_true(pace.stride == 1 ||
			    1.1 * (load.fixed + 2 * load.at_full_rate / pace.stride) > 1);
		assert_true(simulate(&pace, 999, load, 50).cost < 1.01);
	}
}

TEST(an_impossible_budget_stops_at_one_hertz)
{
	static const uint32_t floors[][2] = { { 1, 1 }, { 2, 2 }, { 19, 16 }, { 99, 64 } };

	for (size_t i = 0; i < ARRAY_SIZE(floors); i++) {
		struct rate_policy pace = RATE_POLICY_START;

		simulate(&pace, floors[i][0], (struct load){ .fixed = 50 }, 20);
		assert_int_equal(pace.stride, floors[i][1]);
		assert_true(pace.overruns > 0);
	}
}

TEST(the_full_rate_returns_when_the_load_goes)
{
	struct rate_policy pace = RATE_POLICY_START;

	simulate(&pace, 99, (struct load){ .at_full_rate = 20 }, 20);
	assert_int_equal(pace.stride, 32);
	assert_int_equal(simulate(&pace, 99, (struct load){ .at_full_rate = 0.5 }, 7).changes, 5);
	assert_int_equal(pace.stride, 1);
}

TEST(rises_that_keep_being_taken_back_become_rare)
{
	struct rate_policy pace = RATE_POLICY_START;
	unsigned int changes = 0;

	for (int i = 0; i < 200; i++) {
		changes += simulate(&pace, 99, (struct load){ .at_full_rate = 0.1 }, 3).changes;
		changes += simulate(&pace, 99, (struct load){ .at_full_rate = 1.9 }, 2).changes;
	}
	assert_in_range(changes, 3, 7);
}

RUN_TESTS(T(a_steady_load_settles_within_the_budget_and_never_rises_again),
	  T(an_impossible_budget_stops_at_one_hertz), T(the_full_rate_returns_when_the_load_goes),
	  T(rises_that_keep_being_taken_back_become_rare))
