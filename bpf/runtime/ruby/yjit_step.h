/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The step out of code from YJIT, for bpf/runtime/stepper.bpf.h.
 *
 * The interpreter calls that code through a register. One native frame then serves all the methods
 * that it goes on to run. On x86-64 the frame is three saved registers, and a few more words around
 * some calls. On arm64 it has a frame pointer.
 */
#pragma once

#include "bpf/runtime/jit_step.h"
#include "bpf/runtime/ruby/ruby.h"

/* Whether a call through a register, in the interpreter, returns to @address. */
static inline bool yjit_returns_to(const struct interpreter_text *text, const void *memory,
				   uint64_t address)
{
	return is_in_text(text, address) && follows_indirect_call(memory, address);
}

#if ABI_FRAME_RECORD_IS_TOP /* which only x86-64 has */

#define YJIT_CONTEXT_REG 12
#define YJIT_FRAME_REG	 13

/* With --yjit-perf there are two for the frame pointer. */
#define YJIT_SAVED_WORDS 5
#define YJIT_MAX_WORDS	 24

/* Whether the registers are those of YJIT's code, once that is past its prologue. */
static inline bool yjit_is_running(const struct unwind_state *state, const void *memory)
{
	struct ruby_context context;

	return runtime_read(memory, &context, sizeof(context),
			    unwind_value(state, memory, YJIT_CONTEXT_REG)) &&
	       ruby_has_frame(&context, unwind_value(state, memory, YJIT_FRAME_REG));
}

static inline bool yjit_leave(const struct interpreter_text *text, struct unwind_state *state,
			      const void *memory, enum stack_status *status)
{
	uint64_t sp = state->regs[ABI_SP], slot = 0, to = 0;

	for (uint64_t words = 0; !slot && words < YJIT_MAX_WORDS; words++) {
		to = unwind_word(state, memory, sp + words * sizeof(to));
		if (yjit_returns_to(text, memory, to))
			slot = sp + words * sizeof(to);
	}
	if (!slot || !((state->pc_is_exact && slot - sp <= YJIT_SAVED_WORDS * sizeof(to)) ||
		       yjit_is_running(state, memory)))
		return false;
	*status = leave_generated_code(state, memory, slot, slot - sizeof(slot));
	return true;
}

#else

static inline bool yjit_leave(const struct interpreter_text *text, struct unwind_state *state,
			      const void *memory, enum stack_status *status)
{
	uint64_t link = state->pc_is_exact ? unwind_value(state, memory, LINK_REG) : 0;
	uint64_t saved = unwind_word(state, memory, unwind_value(state, memory, ABI_FP) + 8);

	/* In the prologue or the epilogue, the frame pointer is the caller's, and gives its sp. */
	if (link != saved && yjit_returns_to(text, memory, link)) {
		*status = unwind_return(state, link, state->regs[ABI_SP]);
		state->known &= 1U << ABI_FP;
		return true;
	}
	if (!yjit_returns_to(text, memory, saved))
		return false;
	*status = unwind_step_frame_pointer(state, memory);
	return true;
}

#endif

static inline bool runtime_step(const struct runtime_facts *facts, struct unwind_state *state,
				const void *memory, struct runtime_step *step)
{
	step->is_hidden = true;
	return (state->is_generated || state->is_in_data) &&
	       yjit_leave((const void *)facts, state, memory, &step->status);
}
