/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the programs for --mode off-cpu and wall share with their loader. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum capture_mode {
	MODE_CPU,
	MODE_OFF_CPU,
	MODE_WALL,
	MODE_HEAP,
	MODE_EVENT, /* --event, which takes the place of the clock */
};

static inline bool mode_has_waits(uint32_t mode)
{
	return mode == MODE_OFF_CPU || mode == MODE_WALL;
}

enum thread_state {
	THREAD_ANY_STATE, /* in the samples of other modes than wall */
	THREAD_RUNNING,
	THREAD_RUNNABLE,
	THREAD_SLEEPING,
	THREAD_IO,
	THREAD_STATES = THREAD_IO,
};

/* Under --wakers, the state of a sample that has no weight, and only says who has ended a wait. */
enum waker_state {
	WAKER_TASK = THREAD_STATES + 1,
	WAKER_INTERRUPT,
};

/* What a sample stands for. With a count of 0, it is time for which no stack was taken. */
struct weight {
	uint64_t count;
	uint64_t time;	 /* ns, or the mode's other unit, such as bytes; 0 for a period per count */
	uint64_t queued; /* ns more with the same stack, from a wake-up until the thread ran */
};

/* Programs that can interrupt each other each have their own scratch space and counters. */
enum slot {
	SLOT_TICK,
	SLOT_SWITCH,
	SLOT_SCAN,
	SLOT_WAKER,
};

/* The time from a resume to a pause, by CLOCK_MONOTONIC. */
struct wait_span {
	uint64_t start; /* of the open slice */
	uint64_t edge;	/* where a scan is to end it, or 0 if the scan is only to start clocks */
	uint64_t end;	/* UINT64_MAX until the pause, and 0 once that is done */
};

struct thread_clock {
	uint64_t mark;	   /* when its present stretch began, and in which state */
	uint64_t woken;	   /* when, if it was blocked and has yet to run */
	uint64_t waker;	   /* the id of the key of that waker's sample, or 0 */
	uint64_t run_time; /* how much of the scheduler's count has been booked as running */
	int64_t owed[THREAD_STATES];
	uint64_t gaps[THREAD_STATES]; /* how much must be owed for the next sample */
	uint32_t short_samples;	      /* of short waits, in this slice */
	uint16_t blocks;      /* how many of the task's voluntary switches are accounted for */
	uint16_t preemptions; /* and of its involuntary ones */
	uint32_t pid, tid;    /* only if the loader has a pid namespace */
};

/* One for each CPU. */
struct switching {
	uint64_t sequence; /* odd while a sample is under way */
	uint64_t awaited;  /* the task whose user stack that sample needs, or 0 */
	uint64_t position;
	uint64_t wakee; /* the task whose waker is about to be sampled, or 0 */
};

struct cgroup_choice {
	uint64_t id; /* 0 ends the list */
	uint32_t group_bit;
};
