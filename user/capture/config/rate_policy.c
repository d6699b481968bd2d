// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/config/rate_policy.h"

#include "base/util.h"

/* Twice the rate costs at most twice as much, so this leaves a fifth for noise. */
#define CALM_SHARE 0.4

/* Rounds. Each rise that has to be taken back doubles the wait for the next, up to this. */
#define MAX_CALM_ROUNDS 32

static struct rate_policy slow_down(struct rate_policy pace,
				    const struct rate_policy_limits *limits)
{
	pace.calm_rounds = 0;
	if (2 * (uint64_t)pace.stride > limits->frequency) {
		pace.overruns++;
		return pace;
	}
	if (pace.last_change > 0)
		pace.calm_rounds_needed = MIN(2 * pace.calm_rounds_needed, MAX_CALM_ROUNDS);
	pace.stride *= 2;
	pace.last_change = -1;
	return pace;
}

static struct rate_policy note_calm(struct rate_policy pace)
{
	if (++pace.calm_rounds < pace.calm_rounds_needed)
		return pace;
	pace.calm_rounds = 0;
	if (pace.last_change > 0)
		pace.calm_rounds_needed = MAX(pace.calm_rounds_needed / 2, 1);
	if (pace.stride > 1) {
		pace.stride /= 2;
		pace.last_change = 1;
	}
	return pace;
}

struct rate_policy rate_policy_step(struct rate_policy pace,
				    const struct rate_policy_limits *limits, uint64_t elapsed,
				    uint64_t spent)
{
	pace.elapsed += elapsed;
	pace.spent += spent;

	double used =
		(double)pace.spent / (limits->cpus * (double)MAX(pace.elapsed, limits->round));

	if (used <= 1 && pace.elapsed < limits->round)
		return pace;
	pace.elapsed = pace.spent = 0;
	if (used > 1)
		return slow_down(pace, limits);
	if (used < CALM_SHARE)
		return note_calm(pace);
	pace.calm_rounds = 0;
	return pace;
}
