/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Whether a function in generated code has its frame at the moment of the sample.
 *
 * A JIT that keeps frame pointers still has none in a function's prologue and epilogue. There, the
 * register holds the caller's, and a step by it skips that caller. No table says where those parts
 * are, so this looks for their signs. It borrows sample->chain, which such a walk does not use.
 */
#pragma once

#include "bpf/core/maps.bpf.h"

#ifdef __TARGET_ARCH_x86

/* Nothing is mapped below this, and a read that faults takes far longer than one that does not. */
#define LOWEST_CODE 0x10000

/* How much code is searched, in words. It covers the prologues and epilogues of V8 and HotSpot. */
#define EPILOGUE_WORDS 3
#define PROLOGUE_WORDS 6

/* The part of a prologue in which sp may have moved already. */
#define LATE_PROLOGUE_WORDS 2

/* A stub that never builds a frame is no longer than this. */
#define MAX_STUB_SIZE 256

#define EACH_BYTE UINT64_C(0x0101010101010101)

/* The searches give numbers, which are 0 for no match. Branches would cost the verifier time. */
static __always_inline uint64_t has_zero_byte(uint64_t word)
{
	return (word - EACH_BYTE) & ~word & EACH_BYTE * 0x80;
}

/* Whether "mov %rsp, %rbp" starts in the first word of @code. It is 48 89 e5, or 48 8b ec. */
static __always_inline uint64_t sets_frame_pointer(const uint64_t *code)
{
	uint64_t prefix = code[0] ^ EACH_BYTE * 0x48;
	uint64_t opcode = code[0] >> 8 | code[1] << 56, operands = code[0] >> 16 | code[1] << 48;

	return has_zero_byte(prefix | (opcode ^ EACH_BYTE * 0x89) | (operands ^ EACH_BYTE * 0xe5)) |
	       has_zero_byte(prefix | (opcode ^ EACH_BYTE * 0x8b) | (operands ^ EACH_BYTE * 0xec));
}

/* Whether there is a "pop %rbp" (5d) just before @code, and a "ret" (c2 or c3) just after. */
static __always_inline bool is_in_epilogue(const uint64_t *code)
{
	uint64_t has_popped = 0, returns = 0;

	for (int i = 0; i < EPILOGUE_WORDS; i++) {
		has_popped |= has_zero_byte(code[-1 - i] ^ EACH_BYTE * 0x5d);
		returns |= has_zero_byte((code[i] | EACH_BYTE) ^ EACH_BYTE * 0xc3);
	}
	return has_popped && returns;
}

/*
 * Whether the top of the stack is where the current function returns to. A frame's unused slot can
 * hold an old return address, so a call must lead here, or the code must be @at_edge of a function.
 */
static __always_inline bool has_return_on_top(const struct unwind_state *state, bool at_edge)
{
	uint64_t top, before;

	if (read_user(&top, sizeof(top), state->regs[ABI_SP]) || top < LOWEST_CODE ||
	    (top > state->stack_top && top < state->environment_end + sizeof(before)) ||
	    read_user(&before, sizeof(before), top - sizeof(before)))
		return false;

	/* A direct call is e8 and a distance. An indirect one is ff /2, and has up to 7 bytes. */
	bool is_call = (uint8_t)(before >> 24) == 0xe8;

	if (is_call && state->pc - (top + (int32_t)(before >> 32)) < MAX_STUB_SIZE)
		return true;
	for (int length = 2; length <= 7; length++)
		is_call |= length != 5 && (before >> 8 * (8 - length) & 0x38ff) == 0x10ff;
	return is_call && at_edge;
}

static __always_inline bool has_frame(struct sample *sample)
{
	const uint64_t *code = sample->chain + EPILOGUE_WORDS;
	const uint64_t behind = sizeof(*code) * EPILOGUE_WORDS;
	bool at_edge = read_user(sample->chain, behind + sizeof(*code) * (PROLOGUE_WORDS + 1),
				 sample->state.pc - behind);

	/* Code at the very start of its mapping has nothing behind it. */
	if (at_edge)
		read_user(sample->chain + EPILOGUE_WORDS, sizeof(*code) * (PROLOGUE_WORDS + 1),
			  sample->state.pc);

	uint64_t soon = 0, later = 0;

	for (int i = 0; i < PROLOGUE_WORDS; i++)
		*(i < LATE_PROLOGUE_WORDS ? &soon : &later) |= sets_frame_pointer(code + i);

	/* A prologue may end with "add $n, %rbp" (48 83 c5 n). We take that step for it. */
	if (code[-1] >> 40 == 0xec8b48 && (code[0] & 0xffffff) == 0xc58348) {
		sample->state.regs[ABI_FP] += (int8_t)(code[0] >> 24);
		sample->state.pc += 4;
		return true;
	}
	return !soon &&
	       !has_return_on_top(&sample->state, at_edge || later || is_in_epilogue(code));
}

#else

/* A prologue or an epilogue has fewer instructions than this. */
#define LOOK_AHEAD 16

/* Looks for the next instruction that only a function with a frame has, or only one without. */
static __always_inline bool has_frame(struct sample *sample)
{
	uint32_t insn;

	for (uint64_t i = 0; i < LOOK_AHEAD; i++) {
		if (read_user(&insn, sizeof(insn), sample->state.pc + i * sizeof(insn)))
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
		sample->state.leaf_has_frame = has_frame(sample);
	return 0;
}
