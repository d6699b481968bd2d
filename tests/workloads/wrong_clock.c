// SPDX-License-Identifier: BSD-2-Clause
/* A preload that adds to the wall clock the seconds that the file $CLOCK_ERROR holds just then. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long clock_error(void)
{
	char text[32] = "";
	int fd = open(getenv("CLOCK_ERROR") ?: "", O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return 0;
	(void)!read(fd, text, sizeof(text) - 1);
	close(fd);
	return strtol(text, NULL, 10);
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
	int result = (int)syscall(SYS_clock_gettime, clock, now);

	if (!result && clock == CLOCK_REALTIME)
		now->tv_sec += clock_error();
	return result;
}
