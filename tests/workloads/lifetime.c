// SPDX-License-Identifier: BSD-2-Clause
/* A library to preload, which prints how long each program has run as that exits. */
#include <errno.h>
#include <stdio.h>
#include <time.h>

static double began;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((constructor)) static void begin(void)
{
	began = now();
}

__attribute__((destructor)) static void end(void)
{
	dprintf(2, "%s lived for %f\n", program_invocation_short_name, now() - began);
}
