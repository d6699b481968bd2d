/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * DWARF expressions (DWARF 5, section 2.5), evaluated ahead of time with the registers left as
 * unknowns. That reduces those of realigned frames, hand-written assembly and PLTs to a rule.
 */
#pragma once

#include "base/cursor.h"

#define NO_REGISTER (-1)

/* register + offset, or *(register + offset) + addend if it is indirect. */
struct symbolic_value {
	int reg;
	uint64_t offset, addend;
	bool indirect;
	bool depends_on_pc; /* holds only for the pc that was given */
};

/* Returns false if the result has no such form. */
bool cfi_evaluate(struct cursor expression, uint64_t pc, struct symbolic_value *result);
