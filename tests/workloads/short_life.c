// SPDX-License-Identifier: BSD-2-Clause
/* A whole life in few enough instructions to single-step: loading, lazy binding, a signal, exit. */
#include <signal.h>

#include "work.h"

FRAME int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

FRAME void handler(int number)
{
	struct timespec now;

	clock_gettime(number ? CLOCK_MONOTONIC_COARSE : CLOCK_REALTIME, &now);
	NO_TAIL_CALL();
}

int main(void)
{
	int numbers[] = { 3, 1, 2 };

	qsort(numbers, 3, sizeof(int), compare);
	signal(SIGUSR1, handler);
	return raise(SIGUSR1);
}
