/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the steps out of generated code share. Those out of an interpreter's are hidden, since the
 * interpreter's own stack has the functions that the code stands for.
 */
#pragma once

#include "bpf/shared/runtime_step.h"
#include "bpf/shared/unwind_step.h"

#define LINK_REG 30 /* on arm64 */

static inline bool is_in_text(const struct interpreter_text *text, uint64_t address)
{
	return address - text->start < text->size;
}

/* Whether the instruction that ends at @address is a call through a register. */
static inline bool follows_indirect_call(const void *memory, uint64_t address)
{
	uint64_t before = runtime_read_word(memory, address - sizeof(before));

	if (!ABI_FRAME_RECORD_IS_TOP)
		return (before >> 32 & 0xfffffc1f) == 0xd63f0000; /* blr */
	return (before >> 48 & 0xf8ff) == 0xd0ff;
}

/* The same for any call. */
static inline bool follows_call(const void *memory, uint64_t address)
{
	return abi_ends_with_call(runtime_read_word(memory, address - sizeof(uint64_t)));
}

static inline void note_saved_register(struct unwind_state *state, int reg, uint64_t address)
{
	state->regs[reg] = address;
	state->known |= 1U << reg;
	state->spilled |= 1U << reg;
}

/* No frame of an interpreter is as large. */
#define MAX_CALLER_FRAME 0x10000

/*
 * Returns through the address at @slot, on x86-64. If the code has changed rbp, the old value is
 * at @saved_fp. Other registers are lost, but the interpreter's next frame has saved them again.
 */
static inline enum stack_status leave_generated_code(struct unwind_state *state, const void *memory,
						     uint64_t slot, uint64_t saved_fp)
{
	if (saved_fp >= state->regs[ABI_SP] &&
	    unwind_value(state, memory, ABI_FP) - slot >= MAX_CALLER_FRAME)
		note_saved_register(state, ABI_FP, saved_fp);
	state->known &= 1U << ABI_FP | 1U << ABI_SP;
	return unwind_return(state, unwind_word(state, memory, slot), slot + sizeof(slot));
}
