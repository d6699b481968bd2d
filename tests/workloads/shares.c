// SPDX-License-Identifier: BSD-2-Clause
/* shares SECONDS: spends 50, 30 and 20% in three functions, and prints what each really took. */
#include "work.h"

FRAME void half(double seconds)
{
	burn(seconds * 0.5);
}

FRAME void three_tenths(double seconds)
{
	burn(seconds * 0.3);
}

FRAME void one_fifth(double seconds)
{
	burn(seconds * 0.2);
}

int main(int argc, char **argv)
{
	void (*const functions[])(double) = { half, three_tenths, one_fifth };
	double spent[3] = {};

	for (int round = 0; round < 30; round++) {
		double start = cpu_seconds();

		functions[round % 3](argument(argc, argv, 1, 1) / 10);
		spent[round % 3] += cpu_seconds() - start;
	}
	printf("{\"half\": %f, \"three_tenths\": %f, \"one_fifth\": %f}\n", spent[0], spent[1],
	       spent[2]);
	return 0;
}
