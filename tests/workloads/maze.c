// SPDX-License-Identifier: BSD-2-Clause
/*
 * maze SECONDS: takes a new path through LEVELS calls of NAME_left() and NAME_right() every few
 * microseconds, so that hardly any two samples have the same stack.
 */
#include "work.h"

#ifndef NAME
#define NAME alpha
#endif

#ifndef LEVELS
#define LEVELS 24
#endif

#define JOIN(name, side)     name##_##side
#define FUNCTION(name, side) JOIN(name, side)

static void (*turns[2])(uint32_t path, int level);

static inline __attribute__((always_inline)) void descend(uint32_t path, int level)
{
	if (level < LEVELS)
		turns[path >> level % 32 & 1](path, level + 1);
	else
		spin(10000);
	NO_TAIL_CALL();
}

FRAME void FUNCTION(NAME, left)(uint32_t path, int level)
{
	descend(path, level);
}

FRAME void FUNCTION(NAME, right)(uint32_t path, int level)
{
	descend(path, level);
}

int main(int argc, char **argv)
{
	uint32_t path = 0;

	turns[0] = FUNCTION(NAME, left);
	turns[1] = FUNCTION(NAME, right);
	FOR_SECONDS(argument(argc, argv, 1, 1))
		for (int i = 0; i < 100; i++)
			descend(path++, 0);
	return 0;
}
