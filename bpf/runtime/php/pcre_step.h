/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The step out of a regular expression that PCRE2 has compiled, as PHP has it do by default.
 *
 * Such code keeps no frame pointer, and its frame can have any size. But it always has the address
 * of its arguments in one register, and they are a variable of the function that has called it.
 */
#pragma once

#include "bpf/runtime/jit_step.h"

/* rbp or x23. */
#define PCRE_ARGUMENTS_REG (ABI_FRAME_RECORD_IS_TOP ? ABI_FP : 23)
#define MAX_PCRE_FRAME	   0x11000

/* The caller has no more words than this below the arguments. */
#define MAX_PCRE_SPARE_WORDS 12

/* They begin with a stack, and with the place, the start and the end of the subject. */
static inline bool pcre_has_arguments(const struct unwind_state *state, const void *memory,
				      uint64_t address)
{
	if (address - state->regs[ABI_SP] >= MAX_PCRE_FRAME)
		return false;

	uint64_t place = unwind_word(state, memory, address + 8);
	uint64_t start = unwind_word(state, memory, address + 16);

	return start && start <= place && place <= unwind_word(state, memory, address + 24);
}

/* On x86-64 the code pushes rbx, r15, r14, r13 and rbp. On arm64 its frame record is at sp. */
static inline bool pcre_step(struct unwind_state *state, const void *memory,
			     enum stack_status *status)
{
	uint64_t slot = unwind_value(state, memory, PCRE_ARGUMENTS_REG), to = 0;

	if (!pcre_has_arguments(state, memory, slot))
		return false;
	for (int i = 0; i < MAX_PCRE_SPARE_WORDS && !to; i++) {
		slot = ABI_FRAME_RECORD_IS_TOP ? slot - sizeof(to) : state->regs[ABI_SP] + 8;
		to = abi_code_address(unwind_word(state, memory, slot), state->stack_top);
		to = follows_indirect_call(memory, to) ? to : 0;
	}
	if (!to || slot < state->regs[ABI_SP])
		return false;
	if (ABI_FRAME_RECORD_IS_TOP) {
		state->known &= 1U << ABI_SP;
		note_saved_register(state, 14, slot - 24);
		note_saved_register(state, ABI_FP, slot - 40);
	} else {
		state->known &= 1U << 27;
		note_saved_register(state, ABI_FP, slot - 8);
	}
	*status = unwind_return(state, to, slot + sizeof(to));
	return true;
}
