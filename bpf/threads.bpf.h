/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A clock for each thread, for --mode off-cpu and wall. A thread's life is a series of stretches,
 * each in one state. Whoever ends a stretch, by exchanging the thread's mark, has to account for
 * it: the scheduler, a tick or a scan. So no time is counted twice, and nobody needs a lock.
 *
 * Every thread has a clock, wanted or not. That keeps the filter off the path of a short wait.
 */
#pragma once

#include "bpf/filter.bpf.h"

/* A mark is a time with a state in its low bits. */
#define MARK_STATE UINT64_C(7)

/* So many of a thread's short waits in each slice are recorded before sampling sets in. */
#define FIRST_WAITS 32

/*
 * The more samples a thread has had, the less another one adds, so the gaps widen. By default they
 * end up about as long as those between ticks.
 */
#define SAMPLES_PER_WIDENING 128
#define MAX_WIDENING	     16

/* A thread whose waits are under this part of --min-block feels each sample. Its gaps hurry. */
#define BRIEF_WAIT  16
#define BRIEF_HASTE 8

DEFINE_MAP(threads, HASH, uint64_t, struct thread_clock, SIZED_BY_LOADER, 0);

volatile struct wait_span wait_span;

/* Clocks stand still once the span is over. Returns 0 if there is none. */
static inline uint64_t span_now(void)
{
	uint64_t now = bpf_ktime_get_ns(), end = wait_span.end;

	return (now < end ? now : end) & ~MARK_STATE;
}

static inline bool is_blocked(enum thread_state state)
{
	return state == THREAD_SLEEPING || state == THREAD_IO;
}

static inline bool is_measured(enum thread_state state)
{
	return config.mode == MODE_WALL || is_blocked(state);
}

/* For a task that is not running. */
static inline enum thread_state waiting_state(struct task_struct *task)
{
	if (!task->__state)
		return THREAD_RUNNABLE;
	/* NOLINTNEXTLINE(clang-analyzer-core.*) */
	return BPF_CORE_READ_BITFIELD(task, in_iowait) ? THREAD_IO : THREAD_SLEEPING;
}

/* Random, so that no rhythm of a program can fall in with it. */
static inline uint64_t draw_gap(uint32_t samples)
{
	uint64_t least =
		config.min_block * BOUNDED(1 + samples / SAMPLES_PER_WIDENING, MAX_WIDENING);

	return least + (least >> 8) * (bpf_get_prandom_u32() & 0xff);
}

/* A global function takes a number, and the verifier remembers what was a pointer. */
static inline uint64_t address_of(struct task_struct *task)
{
	uint64_t address;

	bpf_probe_read_kernel(&address, sizeof(address), &task);
	return address;
}

static inline struct thread_clock *find_clock(struct task_struct *task)
{
	uint64_t key = (uint64_t)task;

	return bpf_map_lookup_elem(&threads, &key);
}

static inline void drop_clock(struct task_struct *task)
{
	uint64_t key = (uint64_t)task;

	bpf_map_delete_elem(&threads, &key);
}

/* Out of line, since a program and all that it calls share 512 bytes of stack. */
GLOBAL int start_clock(uint64_t address, uint32_t state)
{
	struct task_struct *task = (void *)address;
	uint64_t born = BPF_CORE_READ(task, start_time), start = wait_span.start, gap = draw_gap(0);
	struct thread_clock clock = {
		.mark = ((born > start ? born : start) & ~MARK_STATE) | state,
		.gaps = { gap, gap, gap, gap },
	};

	if (config.pid_namespace) {
		clock.pid = task_pid(task);
		clock.tid = task_tid(address);
	}
	bpf_map_update_elem(&threads, &address, &clock, BPF_NOEXIST);
	return 0;
}

/* A task without a clock has been in @state since the slice began, or it did. NULL if full. */
static __always_inline struct thread_clock *clock_of(struct task_struct *task,
						     enum thread_state state)
{
	struct thread_clock *clock = find_clock(task);

	if (clock)
		return clock;
	start_clock(address_of(task), state);
	return find_clock(task);
}

struct stretch {
	enum thread_state state;
	uint64_t length;
	uint64_t queued; /* after that, from a wake-up until it had a CPU */
};

/* The stretch from @mark to @end. Time spent on or for a CPU that was not chosen is left out. */
static __always_inline struct stretch measure(const struct thread_clock *clock, uint64_t mark,
					      uint64_t end, uint32_t cpu)
{
	struct stretch stretch = { .state = mark & MARK_STATE };
	uint64_t start = mark & ~MARK_STATE, woken = clock->woken;

	if (end <= start || !is_measured(stretch.state) ||
	    (config.by_cpu && !(matches(&chosen_ids, &cpu) & MATCH_CPU)))
		return stretch;
	if (woken && woken < end && is_blocked(stretch.state))
		stretch.queued = end - (woken > start ? woken : start);
	stretch.length = end - start - stretch.queued;
	return stretch;
}

/* Only for the task's own CPU. */
static __always_inline struct stretch turn(struct thread_clock *clock, uint64_t now,
					   enum thread_state next)
{
	return measure(clock, __sync_lock_test_and_set(&clock->mark, now | next), now,
		       bpf_get_smp_processor_id());
}

static inline uint32_t state_index(enum thread_state state)
{
	return BOUNDED(state - THREAD_RUNNING, THREAD_STATES - 1);
}

/* Notes time that no stack has been charged with. Returns how much there is now. */
static __always_inline int64_t owe(struct thread_clock *clock, enum thread_state state,
				   int64_t time)
{
	return __sync_fetch_and_add(&clock->owed[state_index(state)], time) + time;
}

static __always_inline uint64_t collect(struct thread_clock *clock, enum thread_state state)
{
	int64_t owed = __sync_lock_test_and_set(&clock->owed[state_index(state)], 0);

	/* A scan took it while the thread was paying. */
	if (owed < 0)
		owe(clock, state, owed);
	return owed < 0 ? 0 : owed;
}

/*
 * Samples short waits by their length. Laid end to end, they are cut into gaps, and the wait in
 * which a gap ends is charged with all of it. So the total is exact, and each stack's share is
 * right on average. Returns the charge, which is mostly 0.
 */
static __always_inline uint64_t sample_short(struct thread_clock *clock, enum thread_state state,
					     uint64_t length)
{
	uint64_t *next_gap = &clock->gaps[state_index(state)];
	int64_t gap = (int64_t)*next_gap;

	if (!length || owe(clock, state, (int64_t)length) < gap)
		return 0;
	owe(clock, state, -gap);
	clock->short_samples += length < config.min_block / BRIEF_WAIT ? BRIEF_HASTE : 1;
	*next_gap = draw_gap(clock->short_samples);
	return gap;
}

/* What the stack of a wait that has just ended is to be charged with. */
static __always_inline struct weight weigh_wait(struct thread_clock *clock, struct stretch wait)
{
	struct weight weight = { 1, wait.length, wait.queued };
	uint64_t length = wait.length + wait.queued;

	if (!length || length >= config.min_block)
		return weight;
	if (clock->short_samples < FIRST_WAITS) {
		clock->short_samples++;
		return weight;
	}
	weight.time = sample_short(clock, wait.state, wait.length);
	weight.queued = sample_short(clock, THREAD_RUNNABLE, wait.queued);

	/* It stands for as many switches as would fill the gap, rounded at random. */
	if (config.mode == MODE_OFF_CPU && weight.time)
		weight.count = (weight.time + bpf_get_prandom_u32() % length) / length;
	return weight;
}

/* A tick is charged with all that its thread has run since the last one. Returns 0 to skip it. */
static inline uint64_t running_time(struct task_struct *task)
{
	uint64_t now = span_now();
	struct thread_clock *clock = now && task->pid ? clock_of(task, THREAD_RUNNING) : NULL;

	if (!clock)
		return now ? config.period : 0;
	return turn(clock, now, THREAD_RUNNING).length + collect(clock, THREAD_RUNNING);
}
