/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The step out of code from PHP's JIT, for bpf/runtime/stepper.bpf.h.
 *
 * The interpreter's loop jumps to that code, which then runs in the loop's frame. So the step only
 * moves the pc back into the loop, and takes off whatever a stub has pushed.
 */
#pragma once

#include "bpf/runtime/php/php.h"
#include "bpf/shared/runtime_step.h"
#include "bpf/shared/unwind_step.h"

/* The register that has the frame of the PHP function, r14 or x27. */
#define PHP_FRAME_REG (ABI_FRAME_RECORD_IS_TOP ? 14 : 27)

/* The stub that leaves a trace saves every register. */
#define MAX_PUSHED_WORDS 72

/* A process can have other generated code, such as that of a regular expression. */
static inline bool php_has_frame(const struct unwind_state *state, const void *memory)
{
	uint64_t frame = unwind_value(state, memory, PHP_FRAME_REG);
	uint64_t function =
		runtime_read_word(memory, frame + __builtin_offsetof(struct php_frame, function));
	uint8_t type = runtime_read_word(memory, function);

	return type == PHP_USER || type == PHP_EVAL || type == PHP_INTERNAL;
}

static inline bool php_calls_loop(const struct php_jit *jit, uint64_t address)
{
	bool calls = false;

	for (int i = 0; i < PHP_LOOP_CALLERS; i++)
		calls |= address - jit->callers[i].start < jit->callers[i].size;
	return calls;
}

static inline bool runtime_step(const struct runtime_facts *facts, struct unwind_state *state,
				const void *memory, struct runtime_step *step)
{
	const struct php_jit *jit = (const void *)facts;

	if (!state->is_generated || !php_has_frame(state, memory))
		return false;

	uint64_t slot = unwind_value(state, memory, jit->base_register) + jit->return_offset;

	for (uint64_t pushed = 0; pushed < MAX_PUSHED_WORDS * sizeof(slot);
	     pushed += sizeof(slot)) {
		uint64_t word = unwind_word(state, memory, slot + pushed);

		if (!php_calls_loop(jit, abi_code_address(word, state->stack_top)))
			continue;
		if (pushed && jit->base_register != ABI_SP)
			return false;
		state->regs[ABI_SP] += pushed;
		state->pc = jit->in_loop;
		state->pc_is_exact = true;
		*step = (struct runtime_step){ .status = STACK_UNFINISHED, .is_hidden = true };
		return true;
	}
	return false;
}
