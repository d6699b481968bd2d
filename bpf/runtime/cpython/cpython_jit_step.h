/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The step out of code that CPython generates, for bpf/runtime/stepper.bpf.h.
 *
 * The interpreter calls a shim, which saves registers and calls the JIT's code. That keeps no frame
 * pointer, and may have pushed a few words. An extension can generate code too, so the step looks
 * for the exact shape of each version's shim.
 *
 * Under -X perf, a copy of one short function, a trampoline, calls the loop for each Python
 * function.
 */
#pragma once

#include "bpf/runtime/jit_step.h"

#if ABI_FRAME_RECORD_IS_TOP /* which only x86-64 has */

#define MAX_JIT_FRAME 320

/* From the return address of the shim's call to the shim's own. */
#define SHIM_SIZE_3_13 64
#define SHIM_SIZE_3_14 48
#define SHIM_SIZE_3_15 64

/* Before 3.15, the shim is generated too, and calls the code that follows it. */
static inline bool returns_to_shim(const struct unwind_state *state, const void *memory,
				   uint64_t slot)
{
	uint64_t to = slot < state->regs[ABI_SP] ? 0 : unwind_word(state, memory, slot);

	return to && (runtime_read_word(memory, to - sizeof(to)) >> 24 & 0xffffff00ff) == 0xe8;
}

static inline bool is_in_trampoline(const struct unwind_state *state, const void *memory,
				    uint64_t slot)
{
	return !state->pc_is_exact && slot == state->regs[ABI_SP] + sizeof(slot) &&
	       runtime_read_word(memory, state->pc - sizeof(slot)) >> 48 == 0xd1ff; /* call *%rcx */
}

static inline bool cpython_leave(const struct interpreter_text *text, struct unwind_state *state,
				 const void *memory, enum stack_status *status)
{
	uint64_t sp = state->regs[ABI_SP], fp = unwind_value(state, memory, ABI_FP);
	uint64_t slot = fp + sizeof(slot);

	if (slot - SHIM_SIZE_3_15 - sp < MAX_JIT_FRAME &&
	    is_in_text(text, unwind_word(state, memory, slot - SHIM_SIZE_3_15)) &&
	    is_in_text(text, unwind_word(state, memory, slot))) {
		*status = unwind_step_frame_pointer(state, memory);
		return true;
	}

	/* The ABI has a return address in every other word. */
	for (uint64_t offset = 0; offset < MAX_JIT_FRAME; offset += 2 * sizeof(slot)) {
		slot = (sp | sizeof(slot)) + offset;
		if (!is_in_text(text, unwind_word(state, memory, slot)))
			continue;

		/* The shim of 3.14 leaves it to its callee to save rbp. */
		uint64_t saver = slot;

		if (returns_to_shim(state, memory, slot - SHIM_SIZE_3_14))
			saver -= SHIM_SIZE_3_14;
		else if (!returns_to_shim(state, memory, slot - SHIM_SIZE_3_13) &&
			 !is_in_trampoline(state, memory, slot))
			continue;
		*status = leave_generated_code(state, memory, slot, saver - sizeof(slot));
		return true;
	}
	return false;
}

#else

/* blr x3; ldp x29, x30, [sp], #16 */
#define TRAMPOLINE_CALL	  UINT64_C(0xa8c17bfdd63f0060)

/* ldp x20, x19, [sp, #144], which follows the shim's call. 3.13 has no shim. */
#define SHIM_RETURN	  0xa9494ff4

/* The shim's frame has this much below its frame record, and this much from there on. */
#define SHIM_BELOW_RECORD 64
#define SHIM_FROM_RECORD  96

static inline bool returns_to_shim(const struct unwind_state *state, const void *memory,
				   uint64_t to)
{
	to = abi_code_address(to, state->stack_top);
	return to && (uint32_t)runtime_read_word(memory, to) == SHIM_RETURN;
}

/*
 * The shim's frame record, or 0. Around a call, the code of 3.14 makes a record of its own. That of
 * 3.15 only pushes the link register.
 */
static inline uint64_t find_shim(const struct unwind_state *state, const void *memory, uint64_t fp)
{
	uint64_t pushed = fp - SHIM_BELOW_RECORD - 2 * sizeof(fp);

	if (returns_to_shim(state, memory, unwind_word(state, memory, fp + sizeof(fp))))
		return unwind_word(state, memory, fp);
	if (state->pc_is_exact &&
	    returns_to_shim(state, memory, unwind_value(state, memory, LINK_REG)))
		return fp;

	/* The verifier can bound a loop only by its count. */
	for (uint64_t i = 0, slot = pushed; i < 2; i++, slot += sizeof(fp))
		if (slot >= state->regs[ABI_SP] &&
		    returns_to_shim(state, memory, unwind_word(state, memory, slot)))
			return fp;
	return 0;
}

static inline bool cpython_leave(const struct interpreter_text *text, struct unwind_state *state,
				 const void *memory, enum stack_status *status)
{
	uint64_t fp = unwind_value(state, memory, ABI_FP);
	bool is_in_trampoline =
		!state->pc_is_exact &&
		runtime_read_word(memory, state->pc - sizeof(uint32_t)) == TRAMPOLINE_CALL;
	uint64_t record = is_in_trampoline ? fp : find_shim(state, memory, fp);
	uint64_t to = record ? unwind_word(state, memory, record + sizeof(to)) : 0;

	if (record < state->regs[ABI_SP] ||
	    !is_in_text(text, abi_code_address(to, state->stack_top)))
		return false;
	state->known = 1U << ABI_SP;
	note_saved_register(state, ABI_FP, record);
	*status = unwind_return(state, to,
				record + (is_in_trampoline ? 2 * sizeof(to) : SHIM_FROM_RECORD));
	return true;
}

#endif

static inline bool runtime_step(const struct runtime_facts *facts, struct unwind_state *state,
				const void *memory, struct runtime_step *step)
{
	step->is_hidden = true;
	return state->is_generated &&
	       cpython_leave((const void *)facts, state, memory, &step->status);
}
