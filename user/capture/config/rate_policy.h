/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Chooses how fast to sample, for --max-cpu. It reads no clock and touches nothing.
 *
 * The rate is the frequency divided by a *stride*, which is a power of two. Costs are judged in
 * rounds that are long enough to hold the burst at a window's end. The stride doubles as soon as a
 * round has spent all that it may, and halves after a round that would have fitted twice over.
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

/* The state after @elapsed ns more, in which @spent ns of CPU time were used. */
struct rate_policy rate_policy_step(struct rate_policy pace,
				    const struct rate_policy_limits *limits, uint64_t elapsed,
				    uint64_t spent);
