/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What an instruction does to the general registers, the stack and the flow of control, in a form
 * that is the same on both architectures. See effect_*.c for each. Registers go by DWARF number.
 * instruction_prepare() must have succeeded.
 */
#pragma once

#include <stddef.h>

#include "bpf/shared/abi.h"

/* On x86-64, the return address has a register number of its own, after the real ones. */
#define EFFECT_LINK_REG (ABI_FRAME_RECORD_IS_TOP ? ABI_REGS : 30)

/* A register about whose value nothing is ever known. */
#define EFFECT_NO_REG (ABI_REGS + 1)
#define EFFECT_REGS   (ABI_REGS + 2)

enum flow {
	FLOW_PLAIN,
	FLOW_PADDING,
	FLOW_CALL,
	FLOW_BRANCH, /* to the target, or on */
	FLOW_JUMP,   /* to the target */
	FLOW_INDIRECT_JUMP,
	FLOW_RETURN,
	FLOW_TAIL_CALL, /* a jump through the global offset table */
	FLOW_SYSCALL,
	FLOW_TRAP,
};

enum operation_kind {
	OPERATION_ADD,	    /* reg = base + offset */
	OPERATION_LOAD,	    /* reg = *(base + offset), a whole word */
	OPERATION_STORE,    /* *(base + offset) = reg */
	OPERATION_CONSTANT, /* reg = offset */
	OPERATION_GROW,	    /* sp += reg * offset, where offset is 1 or -1 */
	OPERATION_COMPARE,  /* sp with reg */
};

struct operation {
	uint8_t kind, reg, base;
	int32_t offset;
};

struct effect {
	uint64_t target;   /* of a direct call, branch or jump, and else 0 */
	uint32_t clobbers; /* the registers that get some other value, after the operations */
	uint8_t size, flow;
	uint8_t via;	     /* the register that a return or an indirect jump goes by */
	bool falls_if_equal; /* a branch that is taken if the last comparison found a difference */
	uint8_t count;
	struct operation operations[3]; /* in order */
};

#define EFFECT_MAX_SIZE 15

/* These read from the @size bytes at @code, which are loaded at @address. */
bool effect_decode(const uint8_t *code, size_t size, uint64_t address, struct effect *effect);

struct long_branch {
	uint64_t source, target;
	bool is_call;
};

/*
 * Finds the first bytes that read as a direct call or a long jump, or returns false. This is quick,
 * because it does not check that an instruction starts there.
 */
bool effect_find_branch(const uint8_t *code, size_t size, uint64_t address,
			struct long_branch *branch);

/* For the decoders. */
static inline void effect_add(struct effect *effect, enum operation_kind kind, unsigned int reg,
			      unsigned int base, int64_t offset)
{
	effect->operations[effect->count++] =
		(struct operation){ kind, reg, base, (int32_t)offset };
}
