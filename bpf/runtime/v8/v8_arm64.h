/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* V8's registers and instructions on arm64. v8_arch.h says what each function is for. */
#pragma once

#include "bpf/runtime/v8/v8_walk.h"

#define V8_FUNCTION   1
#define V8_CODE_START 2
#define V8_INSTANCE   7
#define V8_OFFSET     19
#define V8_ROOT	      26
#define V8_LINK	      30
#define V8_ROOT_BIAS  256

/* Above its frame pointer, compiled code for a regular expression has this, its ninth argument. */
#define V8_SLOT_REGEXP 96

#define RET	    0xd65f03c0
#define PUSH_RECORD 0xa9bf7bfd /* stp x29, x30, [sp, #-16]! */
#define POP_RECORD  0xa8c17bfd /* ldp x29, x30, [sp], #16 */
#define MOV_SP_FP   0x910003fd
#define MOV_FP_SP   0x910003bf
#define BTI_J	    0xd503249f

/* From the instruction that pops the frame record to the ret, there are no more than this. */
#define MAX_EPILOGUE 12

static __always_inline enum frame_sign frame_sign(uint64_t code)
{
	uint32_t instruction = code;

	if (instruction == PUSH_RECORD || instruction == MOV_SP_FP || instruction == RET)
		return SIGN_FRAMELESS;

	/* The last two are bl and blr. */
	if (instruction == MOV_FP_SP || instruction == POP_RECORD ||
	    (instruction & 0xfc000000) == 0x94000000 || (instruction & 0xfffffc1f) == 0xd63f0000)
		return SIGN_FRAMED;
	return SIGN_NONE;
}

/* [bti j;] ldur x20, [x29, #-32]; ldursw x19, [x29, #-36] */
static __always_inline bool returns_to_interpreter(const struct v8_walk *walk, uint64_t pc,
						   uint64_t code)
{
	if ((uint32_t)code == BTI_J)
		code = runtime_read_word(walk->memory, pc + 4);
	return code == 0xb89dc3b3f85e03b4;
}

static __always_inline uint64_t builtin_return(const struct v8_walk *walk, int max_pushed)
{
	(void)max_pushed;
	return abi_code_address(v8_register(walk, V8_LINK), walk->state->stack_top);
}

static __always_inline uint64_t frameless_return(const struct v8_walk *walk, uint64_t *sp)
{
	uint64_t code = runtime_read_word(walk->memory, walk->pc);

	*sp = walk->sp;
	if (frame_sign(code) == SIGN_FRAMELESS ||
	    (!v8_is_builtin(walk, walk->pc) && !walk->state->leaf_has_frame))
		return builtin_return(walk, 0);
	return 0;
}

static __always_inline uint64_t popped_frame(const struct v8_walk *walk)
{
	uint64_t fp = walk->sp - 16;

	if (walk->fp == walk->sp)
		return (uint32_t)runtime_read_word(walk->memory, walk->pc) == POP_RECORD ?
			       walk->fp :
			       0;
	for (int i = 1; i <= MAX_EPILOGUE; i++)
		if ((uint32_t)runtime_read_word(walk->memory, walk->pc - UINT64_C(4) * i) ==
		    POP_RECORD)
			return v8_stack(walk, fp) == walk->fp ? fp : 0;
	return 0;
}
