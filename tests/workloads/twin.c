// SPDX-License-Identifier: BSD-2-Clause
/*
 * twin SECONDS [NEXT...]: works in a function called NAME, and then execs the rest of its
 * arguments. Builds that differ only in -DNAME have all their code at the same addresses.
 * As a library, it offers work().
 */
#include <unistd.h>

#include "work.h"

#ifndef NAME
#define NAME alpha_work
#endif

#ifndef PLACE
#define PLACE
#endif

void work(double seconds);

/* Only an exported function is left with a name when the file is stripped. */
void exported_neighbour(void);

void exported_neighbour(void)
{
	spin(1);
}

PLACE FRAME void NAME(double seconds)
{
	burn(seconds);
}

__attribute__((noinline)) void work(double seconds)
{
	NAME(seconds);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	work(argument(argc, argv, 1, 1));
	return argc > 2 ? execv(argv[2], argv + 2) : 0;
}
