// SPDX-License-Identifier: BSD-2-Clause
/*
 * mappings COUNT FORKS SECONDS: maps a page of its own code that many times, working a little in
 * between. Then it forks children that end at once, and works for that long.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

FRAME void crowded_work(double seconds)
{
	burn(seconds);
}

int main(int argc, char **argv)
{
	int fd = open("/proc/self/exe", O_RDONLY);
	int count = (int)argument(argc, argv, 1, 0), forks = (int)argument(argc, argv, 2, 0);

	for (int i = 0; i < count; i++) {
		if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
			return 1;
		spin(10000);
	}
	for (int i = 0; i < forks; i++)
		if (!fork())
			_exit(0);
		else if (wait(NULL) < 0)
			return 1;
	crowded_work(argument(argc, argv, 3, 0));
	return 0;
}
