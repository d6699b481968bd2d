// SPDX-License-Identifier: BSD-2-Clause
#include "mix.h"

static __attribute__((noinline)) unsigned long digest(const char *text)
{
	struct state state = { .limit = 77, .label = text };

	for (; *text; text++) {
		state.value += (unsigned char)*text;
		step(&state);
		stir(&state);
	}
	return state.value;
}

int main(int argc, char **argv)
{
	for (int i = 0; i < argc; i++)
		printf("%lx\n", mix(digest(argv[i])));
	return 0;
}
