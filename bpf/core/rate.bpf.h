/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What a tick stands for, and what it costs.
 *
 * The cost is for --max-cpu. The kernel's own statistics are for all programs or none, and so are
 * not ours to switch on: the program times some of its runs itself.
 */
#pragma once

#include "bpf/core/announce.bpf.h"

/* One run in this many is timed, at random, so as not to keep step with any work. */
#define RUNS_PER_TIMING 16

/*
 * A tick that is later than this, in nanoseconds, was not held up by work on its CPU. The clock
 * was paused, or stopped on an idle CPU, or a hypervisor took the CPU away.
 */
#define MAX_OVERRUN 1000000

/* A throttled clock starts again at the scheduler's next tick, which is at most 10 ms away. */
#define MAX_THROTTLED_OVERRUN (10000000 + MAX_OVERRUN)

/* The loader sets it once the kernel has begun to throttle the clocks. */
volatile bool is_throttled;

/* How many periods there are between ticks. The loader changes it along with the clocks. */
volatile uint32_t stride;

/*
 * How many periods this tick stands for. A timer skips the periods that pass while its interrupt is
 * held up or under way, and perf does not say so. In a virtual machine an interrupt can take tens
 * of microseconds, so a fast clock skips many.
 */
static __always_inline uint64_t tick_count(void)
{
	uint32_t slot = SLOT_TICK, count = stride;
	uint64_t most = is_throttled ? MAX_THROTTLED_OVERRUN : MAX_OVERRUN;
	bool can_skip = is_throttled || config.period < MAX_OVERRUN;
	struct sampler_counters *counters =
		can_skip ? bpf_map_lookup_elem(&sample_counters, &slot) : NULL;

	if (!counters)
		return count;

	uint64_t now = bpf_ktime_get_ns();
	uint64_t late = now - counters->counted_until - count * config.period;

	late = late < most ? late : 0;
	counters->counted_until = now - late % config.period;
	return count + late / config.period;
}

/* The loader sets it if it fetches snapshots by a timer; see snapshot_timer.c. */
volatile bool has_snapshot_timer;

/* Code within 1 MiB is most likely of one file, and even a large program has few such parts. */
#define NEARBY_CODE_SHIFT 20

/*
 * The sooner a snapshot's files are opened, the likelier the process is to be alive. So even with
 * the timer, a task wakes the loader when it is first seen in some part of its code.
 */
GLOBAL uint64_t snapshot_wakeup(struct sample *sample)
{
	if (!sample)
		return 0;

	uint64_t id = hash_word(sample->key.task, sample->state.pc >> NEARBY_CODE_SHIFT);
	uint64_t *slot = has_snapshot_timer ? announced_slot(id) : NULL;

	if (slot && *slot == id)
		return wake_if_filling();
	if (slot)
		*slot = id;
	return BPF_RB_FORCE_WAKEUP;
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
	struct sampler_counters *counters =
		began ? bpf_map_lookup_elem(&sample_counters, &slot) : NULL;

	if (counters)
		counters->run_time += (bpf_ktime_get_ns() - began) * RUNS_PER_TIMING;
	return 0;
}
