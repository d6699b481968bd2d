/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Whether a function in generated code has its frame at the moment of the sample.
 *
 * A JIT that keeps frame pointers still has none in a function's prologue and epilogue. There, the
 * register holds the caller's, and a step by it skips that caller. No table says where those parts
 * are, so this looks for their signs. If in doubt, it says that the frame is not built.
 */
#pragma once

#include "bpf/core/maps.bpf.h"

#ifdef __TARGET_ARCH_x86

/* Nothing is mapped below this, and a read that faults takes far longer than one that does not. */
#define LOWEST_CODE 0x10000

static __always_inline bool follows_call(const struct unwind_state *state, uint64_t address)
{
	uint64_t before;

	if (address < LOWEST_CODE ||
	    (address > state->stack_top && address < state->environment_end + sizeof(before)) ||
	    read_user(&before, sizeof(before), address - sizeof(before)))
		return false;

	/* A direct call has five bytes. An indirect one is 0xff with 2 in the ModRM's middle. */
	bool is_call = (uint8_t)(before >> 24) == 0xe8;

	for (int length = 2; length <= 7; length++)
		is_call |= length != 5 && (before >> 8 * (8 - length) & 0x38ff) == 0x10ff;
	return is_call;
}

/* Without a frame, the top of the stack is the return address, or the rbp that was just pushed. */
static __always_inline bool has_frame(const struct unwind_state *state)
{
	uint64_t top;

	return !read_user(&top, sizeof(top), state->regs[ABI_SP]) && top != state->regs[ABI_FP] &&
	       !follows_call(state, top);
}

#else

/* A prologue or an epilogue has fewer instructions than this. */
#define LOOK_AHEAD 16

/* Looks for the next instruction that only a function with a frame has, or only one without. */
static __always_inline bool has_frame(const struct unwind_state *state)
{
	uint32_t insn;

	for (uint64_t i = 0; i < LOOK_AHEAD; i++) {
		if (read_user(&insn, sizeof(insn), state->pc + i * sizeof(insn)))
			return i > 0;
		if ((insn & 0xff8003ff) == 0x910003fd || /* add x29, sp, #n */
		    (insn & 0xfffff000) == 0xd65f0000)	 /* ret */
			return false;
		if ((insn & 0xfe407fff) == 0xa8407bfd || /* ldp x29, x30, [sp ...] */
		    (insn & 0xfc000000) == 0x94000000 || /* bl */
		    (insn & 0xfffffc1f) == 0xd63f0000)	 /* blr */
			break;
	}
	return true;
}

#endif

/* Call this before the first step of a walk over the current task's stack. */
GLOBAL int inspect_leaf(struct sample *sample)
{
	if (sample && !config.frame_pointers_only && !sample->state.in_chain)
		sample->state.leaf_has_frame = has_frame(&sample->state);
	return 0;
}
