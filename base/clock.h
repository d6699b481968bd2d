/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <stdint.h>
#include <sys/time.h>
#include <time.h>

#define NSEC_PER_MSEC UINT64_C(1000000)
#define NSEC_PER_SEC  UINT64_C(1000000000)

static inline uint64_t timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * NSEC_PER_SEC + time.tv_nsec;
}

static inline struct timespec ns_timespec(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / NSEC_PER_SEC), (long)(ns % NSEC_PER_SEC) };
}

static inline uint64_t timeval_ns(struct timeval time)
{
	return timespec_ns((struct timespec){ time.tv_sec, time.tv_usec * 1000 });
}

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now = {};

	clock_gettime(clock, &now);
	return timespec_ns(now);
}

/* CLOCK_MONOTONIC without the offset of our time namespace, which is how BPF and perf see it. */
uint64_t kernel_clock_ns(void);

static inline double to_seconds(uint64_t ns)
{
	return (double)ns / NSEC_PER_SEC;
}
