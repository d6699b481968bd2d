// SPDX-License-Identifier: BSD-2-Clause
/* A 32-bit program that needs no 32-bit libc. It spins until it is killed. */
#define FRAME __attribute__((noinline, used)) static

FRAME void inner(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		;

	/* Gives even a leaf a frame record. */
	__asm__ volatile("" ::"r"(__builtin_frame_address(0)));
}

FRAME void outer(void)
{
	inner();
	__asm__ volatile("");
}

void entry(void);

void entry(void)
{
	for (;;)
		outer();
}
