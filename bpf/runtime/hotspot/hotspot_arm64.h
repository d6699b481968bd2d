/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* HotSpot's registers and instructions on arm64. hotspot_step.h says what each function is for. */
#pragma once

#include "bpf/runtime/hotspot/hotspot_walk.h"

#define HOTSPOT_EXPRESSION_SP 20
#define HOTSPOT_BYTECODE      22
#define HOTSPOT_LINK	      30

#define INSTRUCTION_SIZE 4

#define RET	    0xd65f03c0
#define POP_RECORD  0xa8c17bfd /* ldp x29, x30, [sp], #16 */
#define PUSH_X10    0xa9bf7fea /* stp x10, xzr, [sp, #-16]! */
#define POP_X10	    0xa8c17fea
#define MOV_FROM_SP 0x910003e0 /* mov xN, sp */
#define BR	    0xd61f0000
#define POP_THROWN  0xa8c17be0 /* ldp x0, x30, [sp], #16 */
#define MOV_X9_X20  0xaa0903f4 /* mov x20, x9 */

/* In instructions: from the first that moves sp to a prologue's end, and from the last to ret. */
#define MAX_PROLOGUE 16
#define MAX_EPILOGUE 8

/* In instructions: the longest of the stubs that pass an exception on and have no frame pointer. */
#define MAX_THROWER 40

/* In instructions before POP_THROWN: the interpreter's pop of a frame, and its call's return. */
#define MAX_POP_TO_HANDLER  24
#define MAX_CALL_TO_HANDLER 5

/* After saving sp, an adapter stores the arguments. This is enough for about twenty. */
#define MAX_LATE_ADAPTER 48

static const struct frame_extent no_frame = { 0, false };

static __always_inline uint64_t slot_bytecode(const struct hotspot *jvm)
{
	return jvm->version == 8 ? 56 : 72;
}

static __always_inline uint64_t frameless_return(const struct hotspot_walk *walk,
						 uint64_t caller_sp)
{
	(void)caller_sp;
	return register_value(walk, HOTSPOT_LINK);
}

static __always_inline uint32_t instruction_at(const struct hotspot_walk *walk, int64_t index)
{
	return code_at(walk, index * INSTRUCTION_SIZE);
}

/* bl or blr */
static __always_inline bool follows_call(const struct hotspot_walk *walk)
{
	uint32_t before = instruction_at(walk, -1);

	return (before & 0xfc000000) == 0x94000000 || (before & 0xfffffc1f) == 0xd63f0000;
}

/* ldr xN, [sp], #16 */
static __always_inline bool pops_arguments(const struct hotspot_walk *walk, uint64_t return_address)
{
	return (runtime_read_word(walk->reader.memory, return_address) & 0xffffffe0) == 0xf84107e0;
}

/* ldr wzr, [xN] */
static __always_inline bool is_safepoint_poll(uint64_t code)
{
	return (code & 0xfffffc1f) == 0xb940001f;
}

/* add, sub or mov with sp as its result, from a constant or a register */
static __always_inline bool sets_sp(uint32_t instruction)
{
	return (instruction & 0xbf80001f) == 0x9100001f || (instruction & 0xbfe0001f) == 0x8b20001f;
}

/* Whether a ret is just ahead, and nothing before it pops any part of a frame. */
static __always_inline bool has_popped_frame(const struct hotspot_walk *walk)
{
	for (int i = 0; i < MAX_EPILOGUE; i++) {
		uint32_t instruction = instruction_at(walk, i);

		if (instruction == RET)
			return true;

		/* The last two are b or bl, and br or blr. */
		if (sets_sp(instruction) || instruction == POP_RECORD ||
		    (instruction & 0x7c000000) == 0x14000000 || (instruction & 0xffdffc1f) == BR)
			break;
	}
	return false;
}

/*
 * A prologue has one of two forms, and may go on with a check for the collector:
 *
 *	sub sp, sp, #N			stp x29, x30, [sp, #-16]!
 *	stp x29, x30, [sp, #N-16]	sub sp, sp, #N-16
 */
static __always_inline struct frame_extent prologue_extent(const struct hotspot_walk *walk,
							   uint64_t size)
{
	bool has_record = false, has_moved_sp = false;

	for (int i = 1; i <= MAX_PROLOGUE; i++) {
		uint32_t instruction = instruction_at(walk, -i);

		has_record |= (instruction & 0xff407fff) == 0xa9007bfd;
		has_moved_sp |= sets_sp(instruction);
	}
	if (has_moved_sp)
		return (struct frame_extent){ size, has_record };
	return has_record ? (struct frame_extent){ FRAME_RECORD_SIZE, true } : no_frame;
}

static __always_inline struct frame_extent body_extent(const struct hotspot_walk *walk,
						       uint64_t size)
{
	if (instruction_at(walk, 0) == POP_RECORD)
		return (struct frame_extent){ FRAME_RECORD_SIZE, true };
	return has_popped_frame(walk) ? no_frame : (struct frame_extent){ size, true };
}

/*
 * A method that throws, or stops at a safepoint as it returns, pops its frame and has no ret ahead.
 * Its return address is then both just below sp and in the link register. After a call of its own
 * that is so too, but the address is between @start and @end, in the method itself.
 */
static __always_inline bool has_left_frame(const struct hotspot_walk *walk, uint64_t size,
					   uint64_t start, uint64_t end)
{
	uint64_t link = code_address(walk, register_value(walk, HOTSPOT_LINK));

	return is_code(walk, link) && link - start > end - start &&
	       code_address(walk, stack_word(walk, walk->now.sp - 8)) == link &&
	       code_address(walk, stack_word(walk, walk->now.sp + size - 8)) != link;
}

static __always_inline bool is_setting_frame_pointer(const struct hotspot_walk *walk)
{
	return instruction_at(walk, 0) == (MOV_FROM_SP | ABI_FP);
}

/* A stub that has made no call still has its return address in the link register too. */
static __always_inline bool prefers_frame_pointer(const struct hotspot_walk *walk,
						  uint64_t return_address)
{
	return code_address(walk, return_address) ==
	       code_address(walk, register_value(walk, HOTSPOT_LINK));
}

/*
 * Shenandoah's barrier pushes a frame record wherever it is used. The interpreter ends a method
 * with the same pop, so @even_at_pop must be false for code that caller_between_frames() steps.
 */
static __always_inline void leave_barrier(struct hotspot_walk *walk, bool even_at_pop)
{
	if (!walk->state->pc_is_exact ||
	    (walk->now.fp != walk->now.sp && !is_setting_frame_pointer(walk)) ||
	    !prefers_frame_pointer(walk, stack_word(walk, walk->now.sp + 8)) ||
	    (!even_at_pop && instruction_at(walk, 0) == POP_RECORD))
		return;
	walk->now.fp = stack_word(walk, walk->now.sp);
	walk->now.sp += FRAME_RECORD_SIZE;
}

/* The register that has the caller's sp on the way into the interpreter. */
static __always_inline uint32_t sender_sp_register(const struct hotspot_walk *walk)
{
	return walk->reader.jvm->version < 20 ? 13 : 19;
}

/* The adapter into the interpreter follows the one out of it, which ends with a br. */
static __always_inline uint64_t sp_above_adapter(const struct hotspot_walk *walk, uint64_t saved)
{
	for (int i = 1; i <= MAX_LATE_ADAPTER; i++) {
		uint32_t instruction = instruction_at(walk, -i);

		if (instruction == (MOV_FROM_SP | sender_sp_register(walk)))
			return saved;
		if (instruction == PUSH_X10)
			return walk->now.sp + 16;
		if (instruction == POP_X10 || (instruction & 0xfffffc1f) == BR)
			break;
	}
	return walk->now.sp;
}

/* How far @instruction moves sp down, if it pushes or pops a pair, or adds a constant. */
static __always_inline int64_t stack_growth(uint32_t instruction)
{
	int64_t constant = instruction >> 10 & 0xfff;

	if ((instruction & 0xfe8003e0) == 0xa88003e0)
		return ((int32_t)(instruction << 10) >> 25) * INT64_C(-8);
	if ((instruction & 0xbfc003ff) == 0x910003ff)
		return instruction >> 30 & 1 ? constant : -constant;
	return 0;
}

/*
 * Such a stub is short and straight, so we follow it from @code, its start. The first pair that it
 * stores has the link register, which stays in memory when it is popped. Another way out can follow
 * a br, and then the frame has @size again.
 */
static __always_inline struct frame_registers caller_of_thrower(const struct hotspot_walk *walk,
								uint64_t code, uint64_t size)
{
	struct frame_extent extent = no_frame;
	uint32_t pair = 0;

	if (instruction_at(walk, 0) == RET)
		return caller_by_extent(walk, no_frame);
	for (int i = 0; i < MAX_THROWER && code < walk->now.pc; i++, code += INSTRUCTION_SIZE) {
		uint32_t instruction = runtime_read_word(walk->reader.memory, code);

		if (instruction == (MOV_FROM_SP | ABI_FP))
			return caller_by_frame_pointer(walk);
		if (!pair && (instruction & 0xfe4003e0) == 0xa80003e0)
			pair = instruction;
		extent.size += stack_growth(instruction);
		if ((instruction & 0xfffffc1f) == BR)
			extent.size = size;
	}
	extent.has_record = pair;

	struct frame_registers caller = caller_by_extent(walk, extent);

	/* One pair is the link register and the exception. */
	if ((pair & 0x1f) == HOTSPOT_LINK)
		return (struct frame_registers){ caller.fp, caller.sp, walk->now.fp };
	return caller;
}

/* Once the interpreter has filled the slots, it moves sp further down. */
static __always_inline bool is_frame_unfinished(const struct hotspot_walk *walk)
{
	return walk->now.fp - walk->now.sp == slot_bytecode(walk->reader.jvm) + 8 &&
	       stack_word(walk, walk->now.fp + 8) == register_value(walk, HOTSPOT_LINK);
}

/* The jump to the handler comes two instructions after the pop of the exception. */
static __always_inline bool seeks_handler(const struct hotspot_walk *walk)
{
	int most = walk->state->pc_is_exact ? MAX_POP_TO_HANDLER : MAX_CALL_TO_HANDLER;

	for (int i = -2; i < MAX_POP_TO_HANDLER && i < most; i++)
		if (instruction_at(walk, i) == POP_THROWN)
			return true;
	return false;
}

/* On the way out of the interpreter, the caller's sp goes to x20, in some JDKs by way of x9. */
static __always_inline uint32_t leaving_sp_register(const struct hotspot_walk *walk)
{
	for (int i = 0; i < MAX_EPILOGUE && instruction_at(walk, i) != RET; i++)
		if (instruction_at(walk, i) == MOV_X9_X20)
			return 9;
	return HOTSPOT_EXPRESSION_SP;
}

static __always_inline struct frame_registers caller_between_frames(const struct hotspot_walk *walk)
{
	struct frame_registers caller = { register_value(walk, HOTSPOT_LINK), 0, walk->now.fp };
	bool is_popping = instruction_at(walk, 0) == POP_RECORD, is_throwing = seeks_handler(walk);

	if (is_popping || is_frame_unfinished(walk)) {
		caller.fp = stack_word(walk, walk->now.fp);
		caller.pc = stack_word(walk, walk->now.fp + 8);
	}
	caller.sp = register_value(walk, is_popping || is_throwing || has_popped_frame(walk) ?
						 leaving_sp_register(walk) :
						 sender_sp_register(walk));
	if (!is_near_sp(walk, caller.sp))
		caller.sp = walk->now.sp;

	/* Around its call, the interpreter keeps the link register at the top of the stack. */
	if (is_throwing && (!walk->state->pc_is_exact ||
			    (walk->now.pc - caller.pc) / INSTRUCTION_SIZE < MAX_CALL_TO_HANDLER))
		caller.pc = stack_word(walk, (caller.sp & ~UINT64_C(15)) - 8);
	return caller;
}

/* Here a barrier pushes its registers, and search_for_caller() gets past them. */
static __always_inline uint64_t spilled_by_barrier(uint64_t reader, uint64_t pc)
{
	(void)reader, (void)pc;
	return 0;
}
