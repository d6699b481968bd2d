/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The program's side of --max-cpu. The kernel's own statistics are for all programs or none, and
 * so are not ours to switch on: the program times some of its runs itself.
 */
#pragma once

#include "bpf/maps.bpf.h"

/* One run in this many is timed, at random, so as not to keep step with any work. */
#define RUNS_PER_TIMING 16

/* How many periods a tick stands for. The loader changes it along with the clocks. */
volatile uint32_t stride;

static __always_inline uint64_t tick_count(void)
{
	return config.is_paced ? stride : 1;
}

/* Returns 0 if this run is not to be timed. */
static __always_inline uint64_t begin_timing(void)
{
	return config.is_paced && !(bpf_get_prandom_u32() % RUNS_PER_TIMING) ? bpf_ktime_get_ns() :
									       0;
}

GLOBAL int end_timing(uint64_t began)
{
	uint32_t slot = SLOT_TICK;
	struct sampler_counters *tally = began ? bpf_map_lookup_elem(&counters, &slot) : NULL;

	if (tally)
		tally->run_time += (bpf_ktime_get_ns() - began) * RUNS_PER_TIMING;
	return 0;
}
