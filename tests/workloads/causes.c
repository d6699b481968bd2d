// SPDX-License-Identifier: BSD-2-Clause
/* causes PAGES NAPS: causes that many page faults, and context switches, and prints the kernel's
 * counts. */
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "work.h"

FRAME void touch_pages(size_t pages)
{
	size_t size = pages * getpagesize();
	volatile char *memory =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise((void *)memory, size, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < size; at += getpagesize())
		memory[at] = 1;
}

FRAME void take_naps(int naps)
{
	while (naps--)
		usleep(100);
	NO_TAIL_CALL();
}

FRAME void compute(void)
{
	burn(0.3);
}

int main(int argc, char **argv)
{
	struct rusage usage;

	compute();
	touch_pages((size_t)argument(argc, argv, 1, 1));
	take_naps((int)argument(argc, argv, 2, 0));
	getrusage(RUSAGE_SELF, &usage);
	printf("%ld %ld\n", usage.ru_minflt, usage.ru_nvcsw + usage.ru_nivcsw);
	return 0;
}
