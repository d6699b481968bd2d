/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Chooses the sampling rate for --max-cpu. It is a pure function, which reads no clock.
 *
 * The rate is the frequency divided by the stride, which is a power of two. The cost is measured in
 * rounds, each long enough to include the burst of work at the end of a window. The stride doubles
 * as soon as a round has used up its allowance. It halves after a round that would have stayed
 * within the allowance at twice the rate, which we call a calm round.
 */
#pragma once

#include <stdint.h>

struct rate_policy_limits {
	double cpus;	    /* how many CPUs' worth of time may be spent */
	uint64_t round;	    /* ns */
	uint64_t frequency; /* the stride never exceeds it, so the floor is 1 Hz */
};

struct rate_policy {
	uint32_t stride;
	uint64_t elapsed, spent;     /* ns, in this round */
	uint32_t calm_rounds;	     /* in a row, that left room for twice the rate */
	uint32_t calm_rounds_needed; /* how many of those it takes */
	int last_change;	     /* of the rate: -1, 0 or 1 */
	uint64_t overruns;	     /* rounds that spent too much even at the floor */
};

#define RATE_POLICY_START ((struct rate_policy){ .stride = 1, .calm_rounds_needed = 1 })

/* Returns the state after another @elapsed ns, in which we used @spent ns of CPU time. */
struct rate_policy rate_policy_step(struct rate_policy policy,
				    const struct rate_policy_limits *limits, uint64_t elapsed,
				    uint64_t spent);
