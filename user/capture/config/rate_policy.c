// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/config/rate_policy.h"

#include "base/util.h"

/*
 * A round is calm if it uses less than this share of its allowance. Twice the rate costs at most
 * twice as much, so this leaves a fifth for noise.
 */
#define CALM_SHARE 0.4

/*
 * Each time that a rise of the rate has to be undone, the next waits for twice as many calm rounds,
 * up to this limit.
 */
#define MAX_CALM_ROUNDS 32

static struct rate_policy slow_down(struct rate_policy policy,
				    const struct rate_policy_limits *limits)
{
	policy.calm_rounds = 0;
	if (2 * (uint64_t)policy.stride > limits->frequency) {
		policy.overruns++;
		return policy;
	}
	if (policy.last_change > 0)
		policy.calm_rounds_needed = MIN(2 * policy.calm_rounds_needed, MAX_CALM_ROUNDS);
	policy.stride *= 2;
	policy.last_change = -1;
	return policy;
}

static struct rate_policy note_calm(struct rate_policy policy)
{
	if (++policy.calm_rounds < policy.calm_rounds_needed)
		return policy;
	policy.calm_rounds = 0;
	if (policy.last_change > 0)
		policy.calm_rounds_needed = MAX(policy.calm_rounds_needed / 2, 1);
	if (policy.stride > 1) {
		policy.stride /= 2;
		policy.last_change = 1;
	}
	return policy;
}

struct rate_policy rate_policy_step(struct rate_policy policy,
				    const struct rate_policy_limits *limits, uint64_t elapsed,
				    uint64_t spent)
{
	policy.elapsed += elapsed;
	policy.spent += spent;

	double used =
		(double)policy.spent / (limits->cpus * (double)MAX(policy.elapsed, limits->round));

	if (used <= 1 && policy.elapsed < limits->round)
		return policy;
	policy.elapsed = policy.spent = 0;
	if (used > 1)
		return slow_down(policy, limits);
	if (used < CALM_SHARE)
		return note_calm(policy);
	policy.calm_rounds = 0;
	return policy;
}
