/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The step out of code from PHP's JIT, for bpf/runtime/stepper.bpf.h.
 *
 * The interpreter's loop jumps to that code, which then runs in the loop's frame. So the step only
 * moves the pc back into the loop, and takes off whatever a stub has pushed.
 */
#pragma once

#include "bpf/runtime/php/pcre_step.h"
#include "bpf/runtime/php/php.h"

/* The register that has the frame of the PHP function, r14 or x27. */
#define PHP_FRAME_REG (ABI_FRAME_RECORD_IS_TOP ? 14 : 27)

/* The stub that leaves a trace saves every register. */
#define MAX_PUSHED_WORDS 72

/* A process can have other generated code, which the loop has only led to. */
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

static inline bool php_enter_loop(const struct php_jit *jit, struct unwind_state *state,
				  const void *memory)
{
	uint64_t slot = unwind_value(state, memory, jit->base_register) + jit->return_offset;

	for (uint64_t pushed = 0; pushed < MAX_PUSHED_WORDS * sizeof(slot);
	     pushed += sizeof(slot)) {
		uint64_t word = unwind_word(state, memory, slot + pushed);

		if (!php_calls_loop(jit, abi_code_address(word, state->stack_top)))
			continue;

		/* A return address at just the right distance from sp is proof enough. */
		if (jit->base_register == ABI_SP ? pushed && !php_has_frame(state, memory) :
						   pushed || !php_has_frame(state, memory))
			return false;
		state->regs[ABI_SP] += pushed;
		state->pc = jit->in_loop;
		state->pc_is_exact = true;
		return true;
	}
	return false;
}

static inline bool runtime_step(const struct runtime_facts *facts, struct unwind_state *state,
				const void *memory, struct runtime_step *step)
{
	*step = (struct runtime_step){ .status = STACK_UNFINISHED, .is_hidden = true };
	return (state->is_generated || state->is_in_data) &&
	       (pcre_step(state, memory, &step->status) ||
		php_enter_loop((const void *)facts, state, memory));
}
