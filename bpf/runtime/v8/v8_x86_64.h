/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* V8's registers and instructions on x86-64. v8_arch.h says what each function is for. */
#pragma once

#include "bpf/runtime/v8/v8_walk.h"

#define V8_CODE_START 2	 /* rcx */
#define V8_INSTANCE   4	 /* rsi */
#define V8_FUNCTION   5	 /* rdi */
#define V8_OFFSET     9	 /* r9 */
#define V8_ROOT	      13 /* r13 */
#define V8_ROOT_BIAS  128

/* Above its frame pointer, compiled code for a regular expression has this, its ninth argument. */
#define V8_SLOT_REGEXP 32

/* Instructions, or their first bytes, as little-endian numbers. */
#define PUSH_RBP      0x55
#define POP_RBP	      0x5d
#define RET	      0xc3 /* and one less, if it drops arguments */
#define CALL	      0xe8
#define JMP	      0xe9
#define MOV_RSP_RBP   0xe58948
#define MOV_RBP_RSP   0xe58b48
#define MOV_TO_R12D   0xbc41
#define MOVABS_TO_R12 0xbc49
#define MOV_TO_EBX    0xbb
#define CLEAR_R12D    0xe43345

/* Nothing is mapped below this, and a read that faults takes far longer than one that does not. */
#define LOWEST_ADDRESS 0x10000

static __always_inline enum frame_sign frame_sign(uint64_t code)
{
	if ((uint8_t)code == PUSH_RBP || (uint8_t)(code | 1) == RET)
		return SIGN_FRAMELESS;

	/* An indirect call is ff /2, and may have a prefix. */
	if ((code & 0xffffff) == MOV_RBP_RSP || (uint8_t)code == POP_RBP || (uint8_t)code == CALL ||
	    (code & 0x38ff) == 0x10ff || (code & 0x38fff0) == 0x10ff40)
		return SIGN_FRAMED;
	return SIGN_NONE;
}

/* mov -32(%rbp), %r12; mov -36(%rbp), %r9d */
static __always_inline bool returns_to_interpreter(const struct v8_walk *walk, uint64_t pc,
						   uint64_t code)
{
	(void)walk, (void)pc;
	return code == 0xdc4d8b44e0658b4c;
}

/* A direct call leads to a builtin, or to a jump in one of WebAssembly's tables. */
static __always_inline bool follows_call(const struct v8_walk *walk, uint64_t address)
{
	if (address < LOWEST_ADDRESS || address >> V8_ADDRESS_BITS ||
	    (address > walk->state->stack_top && address < walk->state->environment_end + 8))
		return false;

	uint64_t before = runtime_read_word(walk->memory, address - 8);
	uint64_t target = address + (int32_t)(before >> 32);

	/* call *%REGISTER, and call *N(%r13) */
	if ((before >> 48 & 0xf8ff) == 0xd0ff || (before >> 8 & 0xffffff) == 0x95ff41 ||
	    (before >> 32 & 0xffffff) == 0x55ff41)
		return true;
	if ((uint8_t)(before >> 24) != CALL)
		return false;
	if (v8_is_builtin(walk, target))
		return true;

	uint16_t jump = runtime_read_word(walk->memory, target);

	return (uint8_t)jump == JMP || jump == 0x25ff;
}

/*
 * The first tier of each language begins with a call to a builtin that builds its frame:
 *
 *	mov $SIZE, %ebx			mov $INDEX, %r12d	(or xor, for 0)
 *	movabs $BYTECODE, %r12		call
 *	call
 *
 * This says whether @pc follows such a call, and the frame has yet to be built.
 */
static __always_inline bool follows_entry(const struct v8_walk *walk, uint64_t pc)
{
	uint64_t before = runtime_read_word(walk->memory, pc - 12);

	if ((pc % 16 == 11 && (before >> 8 & 0xffff) == MOV_TO_R12D) ||
	    (pc % 16 == 8 && (before >> 32 & 0xffffff) == CLEAR_R12D))
		return true;
	return (uint16_t)runtime_read_word(walk->memory, pc - 15) == MOVABS_TO_R12 &&
	       v8_register(walk, V8_FUNCTION) != v8_stack(walk, walk->fp - V8_SLOT_FUNCTION);
}

static __always_inline bool is_at_entry(const struct v8_walk *walk, uint64_t code)
{
	if ((uint8_t)code == CALL)
		return follows_entry(walk, walk->pc + 5);
	if ((uint16_t)code == MOVABS_TO_R12)
		return follows_entry(walk, walk->pc + 15);
	return !(walk->pc % 16) &&
	       (((uint8_t)code == MOV_TO_EBX && follows_entry(walk, walk->pc + 20)) ||
		((code & 0xff00000000ffff) == ((uint64_t)CALL << 48 | MOV_TO_R12D)) ||
		(uint32_t)code == ((uint32_t)CALL << 24 | CLEAR_R12D));
}

static __always_inline uint64_t builtin_return(const struct v8_walk *walk, int max_pushed)
{
	for (uint64_t i = 0; i <= (uint64_t)max_pushed && walk->sp + i * 8 < walk->fp; i++) {
		uint64_t pc = v8_stack(walk, walk->sp + i * sizeof(pc));

		if (follows_call(walk, pc) && !follows_entry(walk, pc))
			return pc;
	}
	return 0;
}

/* Code that drops its arguments ends "pop %R; lea N(%rsp,%COUNT,8), %rsp; push %R; ret". */
static __always_inline uint64_t popped_return(const struct v8_walk *walk, uint64_t code)
{
	if ((code & 0xbffffd) == 0x248d48)
		code >>= code & 0x400000 ? 40 : 32;
	if ((code & 0xfff8ff) == (RET << 16 | 0x5041))
		return v8_register(walk, 8 + (code >> 8 & 7));

	/* The digits are DWARF's numbers for the first eight registers. */
	if ((code & 0xfff8) == (RET << 8 | 0x50))
		return v8_register(walk, 0x54673120 >> 4 * (code & 7) & 7);
	return 0;
}

static __always_inline uint64_t frameless_return(const struct v8_walk *walk, uint64_t *sp)
{
	uint64_t code = runtime_read_word(walk->memory, walk->pc),
		 popped = popped_return(walk, code);

	*sp = walk->sp;
	if (popped)
		return popped;
	*sp += (code & 0xffffff) == MOV_RSP_RBP ? 16 : 8;

	uint64_t pc = v8_stack(walk, *sp - sizeof(pc));

	if ((code & 0xffffff) == MOV_RSP_RBP || frame_sign(code) == SIGN_FRAMELESS)
		return pc;

	/* The top of a frame can hold an old return address, so that alone proves nothing. */
	if (v8_is_builtin(walk, walk->pc) ||
	    (walk->state->leaf_has_frame && !is_at_entry(walk, code)) || !follows_call(walk, pc))
		return 0;

	/* WebAssembly's calls to builtins go through a table of jumps. */
	return follows_entry(walk, pc) ? v8_stack(walk, *sp) : pc;
}

static __always_inline uint64_t popped_frame(const struct v8_walk *walk)
{
	uint64_t fp = walk->sp - sizeof(fp);

	if (walk->fp == walk->sp)
		return (uint8_t)runtime_read_word(walk->memory, walk->pc) == POP_RBP ? walk->fp : 0;

	/* A function that is being entered finds its predecessor's frame there. */
	for (int i = 4; i <= 24; i++)
		if ((uint32_t)runtime_read_word(walk->memory, walk->pc - i) ==
		    ((uint32_t)POP_RBP << 24 | MOV_RBP_RSP))
			return v8_stack(walk, fp) == walk->fp ? fp : 0;
	return 0;
}
