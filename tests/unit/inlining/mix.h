/* SPDX-License-Identifier: BSD-2-Clause */
/* A program that test_dwarf.py builds in many ways and never runs. Both units inline these. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define INLINE static inline __attribute__((always_inline))

struct state {
	unsigned long value, rounds, limit;
	const char *label;
};

void stir(struct state *state);
void never_called(volatile struct state *state);
__attribute__((cold)) void complain(const struct state *state);

INLINE unsigned long rotate(unsigned long value, unsigned int bits)
{
	return value << bits | value >> (8 * sizeof(value) - bits);
}

INLINE unsigned long mix(unsigned long value)
{
	value ^= rotate(value, 13);
	return rotate(value * 2654435761, 7) + 1;
}

/* gcc moves the unlikely branch to a range of its own. */
INLINE void step(struct state *state)
{
	state->value = mix(state->value);
	if (state->value == state->limit) {
		complain(state);
		state->value = mix(state->rounds);
		complain(state);
	}
	state->rounds++;
}
