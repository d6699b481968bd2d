// SPDX-License-Identifier: BSD-2-Clause
/* Exceptions that pass through traced functions. It fails unless each one is caught. */
#include <cstdlib>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

static volatile long cleaned;

namespace shop
{

struct Basket {
	FRAME ~Basket()
	{
		cleaned = cleaned + 1;
	}
};

FRAME void pay(int round)
{
	if (round % 2)
		throw round;
}

template <typename Number> FRAME void order(Number round)
{
	Basket basket;

	pay(round);
}

FRAME void sweep()
{
	cleaned = cleaned + 0;
}

} // namespace shop

/* Leaves the stack of the calls that the exception has ended as it was. */
FRAME static void sweep_from_far_below()
{
	char unused[65536];

	__asm__ volatile("" : : "r"(unused) : "memory");
	shop::sweep();
	__asm__ volatile("" ::: "memory");
}

int main()
{
	int caught = 0;

	for (int round = 0; round < 100; round++) {
		try {
			shop::order(round);
		} catch (int) {
			caught++;
		}
		sweep_from_far_below();
	}
	return caught == 50 && cleaned == 100 ? EXIT_SUCCESS : EXIT_FAILURE;
}
