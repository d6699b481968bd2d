// SPDX-License-Identifier: BSD-2-Clause
/* A program that fires the otel_memory probes itself, through SystemTap's header. */
#include <sys/sdt.h>
#include <unistd.h>

#include "work.h"

static struct {
	long unused;
	volatile unsigned int size;
	volatile size_t weight;
} block = { 0, 1000, 500000 };

/* The compiler passes these as registers, constants, and places in memory. */
FRAME void in_registers(size_t address, size_t size, size_t weight)
{
	STAP_PROBE3(otel_memory, alloc, address, size, weight);
}

FRAME void as_constants(size_t address)
{
	STAP_PROBE3(otel_memory, alloc, address, 1000, 3000000);
}

FRAME void in_memory(size_t address, const typeof(block) *from)
{
	STAP_PROBE3(otel_memory, alloc, address, from->size, from->weight);
}

#ifdef BY_NAME
/* On x86-64, the compiler passes a variable's name here. */
FRAME void in_variables(size_t address)
{
	STAP_PROBE3(otel_memory, alloc, address, block.size, block.weight);
}
#endif

int main(int argc, char **argv)
{
	for (size_t i = 1; i <= 100; i++) {
		in_registers(i << 20, 1000, (size_t)argument(argc, argv, 1, 2000000));
		as_constants(i << 20 | 16);
		in_memory(i << 20 | 32, &block);
		if (i % 2)
			STAP_PROBE1(otel_memory, free, i << 20);
		usleep(1000);
	}
	return 0;
}
