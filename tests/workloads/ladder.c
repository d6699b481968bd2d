// SPDX-License-Identifier: BSD-2-Clause
/*
 * ladder: spins under 32 frames, all of different functions, until it is killed.
 * ladder work|exec: for each line on stdin, does a fixed amount of that, or of running /bin/true,
 * and prints how many seconds it took.
 */
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static unsigned long rounds = -1;

FRAME void rung_0(void)
{
	spin(rounds);
}

#define RUNG(number, below)            \
	FRAME void rung_##number(void) \
	{                              \
		rung_##below();        \
		NO_TAIL_CALL();        \
	}

/* With main() and the three frames of libc's start, there are 32. */
/* clang-format off */
RUNG(1, 0) RUNG(2, 1) RUNG(3, 2) RUNG(4, 3) RUNG(5, 4) RUNG(6, 5) RUNG(7, 6) RUNG(8, 7) RUNG(9, 8)
RUNG(10, 9) RUNG(11, 10) RUNG(12, 11) RUNG(13, 12) RUNG(14, 13) RUNG(15, 14) RUNG(16, 15)
RUNG(17, 16) RUNG(18, 17) RUNG(19, 18) RUNG(20, 19) RUNG(21, 20) RUNG(22, 21) RUNG(23, 22)
RUNG(24, 23) RUNG(25, 24) RUNG(26, 25) RUNG(27, 26)

static double wall_seconds(void)
/* clang-format on */
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void run_true(int times)
{
	while (times--) {
		if (!fork())
			_exit(execl("/bin/true", "true", NULL));
		wait(NULL);
	}
}

int main(int argc, char **argv)
{
	if (argc < 2)
		rung_27();
	rounds = 15000000;
	while (argc > 1 && getchar() == '\n') {
		double start = wall_seconds();

		if (!strcmp(argv[1], "exec"))
			run_true(30);
		else
			rung_27();
		printf("%f\n", wall_seconds() - start);
		fflush(stdout);
	}
	return 0;
}
