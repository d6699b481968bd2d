/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The step from a Toy frame to its caller. A frame's id is the address of its method. */
#pragma once

#include "bpf/shared/runtime_step.h"
#include "bpf/shared/unwind_step.h"
#include "tests/toy/toy.h"

static inline bool runtime_step(const struct runtime_facts *facts, struct unwind_state *state,
				const void *memory, struct runtime_step *step)
{
	uint64_t offset = unwind_address(state) - facts->words[TOY_CODE];
	uint64_t id =
		facts->words[TOY_METHOD_TABLE] + offset / TOY_CODE_SIZE * sizeof(struct toy_method);
	struct toy_method method;

	if (offset / TOY_CODE_SIZE >= TOY_METHODS ||
	    !runtime_read(memory, &method, sizeof(method), id))
		return false;

	uint64_t sp = state->regs[ABI_SP] + method.frame_size, to;

	step->frame = (struct runtime_frame){ id, offset % TOY_CODE_SIZE };
	step->status = STACK_INCOMPLETE;
	if (step->frame.position < method.frame_complete ||
	    !unwind_read(state, memory, sp - 8, &to))
		return true;
	state->regs[ABI_FP] = sp - 16;
	state->spilled = 1U << ABI_FP;
	state->known = 1U << ABI_FP | 1U << ABI_SP;
	step->status = unwind_return(state, to, sp);
	return true;
}
