/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * DWARF expressions (DWARF 5, section 2.5), evaluated ahead of time with the registers left as
 * unknowns. That reduces those of realigned frames, hand-written assembly and PLTs to a rule.
 */
#pragma once

#include "base/cursor.h"

#define CFI_NO_REG (-1)

#define MAX_LOADS 2

#define PLT_ENTRY_SIZE 16

/* With no load, this is reg + offsets[0]. Each load reads the word there, and adds the next. */
struct symbolic_value {
	int reg;
	unsigned int loads;
	uint32_t index; /* a mask of at most one register, eight times which is added to ->reg */
	uint64_t offsets[MAX_LOADS + 1];
	bool depends_on_pc; /* holds only for that place in each entry of a PLT */
};

/*
 * The expression for a register starts with the @cfa on its stack, and that for the CFA with NULL.
 * Returns false if the result has no such form.
 */
bool cfi_evaluate(struct cursor expression, uint64_t pc, const struct symbolic_value *cfa,
		  struct symbolic_value *result);

/* Returns false if @value has all the loads that it can have. */
bool symbolic_load(struct symbolic_value *value);
