// SPDX-License-Identifier: BSD-2-Clause
/*
 * threads SECONDS [DUTY]: two threads, "left" and "right", work for that long by the wall clock,
 * for DUTY of every 10 ms. Prints the CPU time that the kernel has charged to the process.
 */
#include <pthread.h>
#include <sys/resource.h>

#include "work.h"

static double seconds, duty;

FRAME void *worker(void *name)
{
	struct timespec next;

	pthread_setname_np(pthread_self(), name);
	clock_gettime(CLOCK_MONOTONIC, &next);
	for (int slice = 0; slice < seconds * 100; slice++) {
		burn(0.01 * duty);
		next.tv_sec += next.tv_nsec >= 990000000;
		next.tv_nsec = (next.tv_nsec + 10000000) % 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t left, right;
	struct rusage usage;

	seconds = argument(argc, argv, 1, 1);
	duty = argument(argc, argv, 2, 1);
	pthread_create(&left, NULL, worker, "left");
	pthread_create(&right, NULL, worker, "right");
	pthread_join(left, NULL);
	pthread_join(right, NULL);
	getrusage(RUSAGE_SELF, &usage);
	printf("%f\n", (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
			       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6);
	return 0;
}
