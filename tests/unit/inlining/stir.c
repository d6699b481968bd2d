// SPDX-License-Identifier: BSD-2-Clause
#include "mix.h"

#ifdef WITH_FILLER
#define FOUR_TIMES(code) code code code code
#else
#define FOUR_TIMES(code) code
#endif

/* If it is discarded, its debug data starts at 0 and is long enough to cover all real code. */
void never_called(volatile struct state *state)
{
	FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(state->value = mix(mix(state->value));))))
}

__attribute__((noinline)) void complain(const struct state *state)
{
	fprintf(stderr, "%s: at the limit after %lu rounds\n", state->label, state->rounds);
}

void stir(struct state *state)
{
	for (unsigned long left = state->value % 7; left; left--)
		step(state);
}
