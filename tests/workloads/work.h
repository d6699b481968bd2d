/* SPDX-License-Identifier: BSD-2-Clause */
/* What the workloads share. They go by their own CPU clock, so a busy machine only slows them. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A function that stays one, under its own name. */
#ifdef __clang__
#define FRAME __attribute__((noinline, used)) static
#else
#define FRAME __attribute__((noipa, used)) static
#endif

/* Keeps the call before it from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static inline double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void spin(unsigned long rounds)
{
	for (uint64_t value = 1; rounds--;) {
		value = value * 6364136223846793005 + 1;
		__asm__ volatile("" : "+r"(value));
	}
}

/* Runs the statement after it again and again, for this much of the thread's CPU time. */
#define FOR_SECONDS(seconds) \
	for (double until_ = cpu_seconds() + (seconds); cpu_seconds() < until_;)

static inline __attribute__((always_inline)) void burn(double seconds)
{
	FOR_SECONDS(seconds)
		spin(50000);
}

static inline double argument(int argc, char **argv, int index, double fallback)
{
	return index < argc ? strtod(argv[index], NULL) : fallback;
}
