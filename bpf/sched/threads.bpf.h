/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A clock for each thread, for --mode off-cpu and wall. A thread's life is a series of stretches,
 * each in one state. Whoever ends a stretch, by exchanging the thread's mark, has to account for
 * it: the scheduler, a tick or a scan. So no time is counted twice, and nobody needs a lock.
 *
 * Every thread has a clock, wanted or not. That keeps the filter off the path of a short wait.
 *
 * The marks alone do not settle what was running. Some kernels leave out the tracepoint of a switch
 * now and then, so a stretch can hold both a wait and a run, and a hypervisor can take the CPU away
 * unseen. A stretch is therefore split by the scheduler's own count of the thread's run time.
 */
#pragma once

#include "bpf/core/filter.bpf.h"
#include "vmlinux/scheduler.h"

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

/*
 * The scheduler brings its count up to date only at its own ticks, which are at most this many
 * nanoseconds apart. A difference from our count of up to that much is carried to later stretches.
 */
#define MAX_DRIFT 10000000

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

	/* A new thread first waits for a CPU, even if we have missed the end of that wait. */
	struct thread_clock clock = {
		.mark = born < start ? (start & ~MARK_STATE) | state :
				       (born & ~MARK_STATE) | THREAD_RUNNABLE,
		.gaps = { gap, gap, gap, gap },
	};

	if (born < start) {
		clock.blocks = BPF_CORE_READ(task, nvcsw);
		clock.preemptions = BPF_CORE_READ(task, nivcsw);
		clock.run_time =
			BPF_CORE_READ((struct task_struct___scheduler *)task, se.sum_exec_runtime);
		clock.run_time -= state == THREAD_RUNNING ? span_now() - start : 0;
	}
	if (config.pid_namespace) {
		clock.pid = task_pid(task);
		clock.tid = task_tid(address);
	}
	bpf_map_update_elem(&threads, &address, &clock, BPF_NOEXIST);
	return 0;
}

/* A task from before the slice that has no clock has been in @state throughout. NULL if full. */
static __always_inline struct thread_clock *clock_of(struct task_struct *task,
						     enum thread_state state)
{
	struct thread_clock *clock = find_clock(task);

	if (clock)
		return clock;
	start_clock(address_of(task), state);
	return find_clock(task);
}

/* A wait and a run, either of which can be empty. */
struct stretch {
	enum thread_state state; /* of the wait */
	uint64_t length;
	uint64_t queued; /* after that, from a wake-up until it had a CPU */
	uint64_t ran;
};

/* The run time that the scheduler has counted and we have not. It is negative if we are ahead. */
static inline int64_t drift(const struct thread_clock *clock, struct task_struct *task)
{
	return (int64_t)(((struct task_struct___scheduler *)task)->se.sum_exec_runtime -
			 clock->run_time);
}

/* For a task that leaves its CPU, which is when the scheduler's count is exact. */
static inline void limit_drift(struct thread_clock *clock, struct task_struct *task)
{
	int64_t most = config.mode == MODE_WALL ? MAX_DRIFT : 0, ahead = drift(clock, task);

	if (ahead > most)
		clock->run_time += ahead - most;
	else if (ahead < -most)
		clock->run_time += ahead + most;
}

/* Turns up to @time from the end of the wait into running. */
static __always_inline void split_off_run(struct stretch *stretch, int64_t time)
{
	uint64_t whole = stretch->length + stretch->queued;

	stretch->ran = time <= 0 ? 0 : (uint64_t)time < whole ? (uint64_t)time : whole;
	whole -= stretch->ran;
	stretch->length = stretch->length < whole ? stretch->length : whole;
	stretch->queued = whole - stretch->length;
}

/*
 * The stretch from @mark to @end. If the mark says "running", @rest is the state of the time that
 * the scheduler has not counted: THREAD_RUNNING while its count may lag, and else THREAD_RUNNABLE.
 * It is always the latter after a preemption that we have missed. Time spent on or for a CPU that
 * was not chosen is left out.
 */
static __always_inline struct stretch measure(struct thread_clock *clock, struct task_struct *task,
					      uint64_t mark, uint64_t end, enum thread_state rest)
{
	struct stretch stretch = { .state = mark & MARK_STATE };
	uint64_t start = mark & ~MARK_STATE, woken = clock->woken;

	if (end <= start)
		return stretch;

	/* If it has blocked unseen, its mark and its time of waking are both out of date. */
	if ((int16_t)(task->nvcsw - clock->blocks) > 0)
		stretch.state = is_blocked(stretch.state) ? stretch.state : THREAD_SLEEPING;
	else if (stretch.state == THREAD_RUNNING)
		stretch.state =
			(uint16_t)task->nivcsw == clock->preemptions ? rest : THREAD_RUNNABLE;
	else if (woken && woken < end && is_blocked(stretch.state))
		stretch.queued = end - (woken > start ? woken : start);
	stretch.length = end - start - stretch.queued;
	split_off_run(&stretch, stretch.state == THREAD_RUNNING ? INT64_MAX : drift(clock, task));
	if (stretch.ran)
		__sync_fetch_and_add(&clock->run_time, stretch.ran);

	uint32_t cpu = config.by_cpu ? task_cpu(task) : 0;

	if (!is_measured(stretch.state) ||
	    (config.by_cpu && !(matches(&chosen_ids, &cpu) & MATCH_CPU)))
		return (struct stretch){ .state = stretch.state };
	return stretch;
}

/* Only for the task's own CPU. */
static __always_inline struct stretch turn(struct thread_clock *clock, struct task_struct *task,
					   uint64_t now, enum thread_state next,
					   enum thread_state rest)
{
	uint64_t mark = __sync_lock_test_and_set(&clock->mark, now | next);
	struct stretch stretch = measure(clock, task, mark, now, rest);

	clock->blocks = task->nvcsw;
	clock->preemptions = task->nivcsw;
	return stretch;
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

static __always_inline void owe_run(struct thread_clock *clock, uint64_t time)
{
	if (config.mode == MODE_WALL && time)
		owe(clock, THREAD_RUNNING, (int64_t)time);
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
