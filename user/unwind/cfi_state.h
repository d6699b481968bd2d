/* SPDX-License-Identifier: BSD-2-Clause */
/* One row of DWARF's unwind table (DWARF 5, section 6.4.1), and its compact form. */
#pragma once

#include "user/unwind/cfi_expression.h"
#include "user/unwind/rows.h"

/* x86-64 has its return address in a column of its own, after the registers. */
#define CFI_COLUMNS (ABI_REGS + 1)

/* Where the caller's value of a register is. */
struct cfi_place {
	enum {
		PLACE_UNCHANGED,
		PLACE_UNDEFINED,
		PLACE_IN_REGISTER,

		/* In memory, at this address. */
		PLACE_AT_CFA, /* plus an offset */
		PLACE_AT_EXPRESSION,

		/* Nowhere, but it has this value. */
		PLACE_IS_CFA, /* plus an offset */
		PLACE_IS_EXPRESSION,
	} kind;
	uint32_t size; /* of the expression */
	union {
		int64_t number; /* the offset or the register */
		const uint8_t *expression;
	};
};

struct cfi_state {
	uint64_t cfa_register;
	int64_t cfa_offset;
	struct cursor cfa_expression; /* applies instead, if it is not empty */
	struct cfi_place places[CFI_COLUMNS];
};

/* Adds the rows that say @state about [@start, @end). Returns 0 or -ENOMEM. */
int cfi_state_describe(const struct cfi_state *state, uint64_t return_register, uint64_t start,
		       uint64_t end, struct rows *rows);
