/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* HotSpot's registers and instructions on x86-64. hotspot_step.h says what each function is for. */
#pragma once

#include "bpf/runtime/hotspot/hotspot_walk.h"

#define HOTSPOT_RAX 0
#define HOTSPOT_RDX 1
#define HOTSPOT_RCX 2
#define HOTSPOT_RBX 3
#define HOTSPOT_R13 13

#define HOTSPOT_BYTECODE HOTSPOT_R13

/* Instructions, or their first bytes, as little-endian numbers. */
#define PUSH_RBP     0x55
#define POP_RBP	     0x5d
#define RET	     0xc3
#define CALL	     0xe8
#define JMP	     0xe9
#define MOV_RSP_RBP  0xec8b48
#define PUSH_RDX     0x52
#define MOV_R13_RSP  0xe58b49
#define TO_HANDLER   0xe3ff585a /* pop %rdx; pop %rax; jmp *%rbx */
#define MOV_RSP_R13  0xec8b4c
#define LEA_RSP_R13  0x6c8d4c
#define JMP_R11	     0xe3ff41
#define CALL_R10     0xd2ff41
#define VZEROUPPER   0x77f8c5
#define COMPARE_RSP  0x273b49 /* without the size of N */
#define ADD_TO_RSP   0xc48348
#define SUB_FROM_RSP 0xec8148
#define POP_TO_TOP   0x24048f48 /* pop (%rsp) */
#define RBP_TO_TOP   0x242c8948 /* mov %rbp, (%rsp) */
#define LOAD_R10     0xba49	/* movabs $N, %r10 */
#define STORE_R10    0x97894d	/* mov %r10, N(%r15) */

/* From the instruction that moves sp to the end of the longest prologue. */
#define MAX_LATE_PROLOGUE 40

/* The prologue of a stub that the compiler has made. */
#define STUB_PROLOGUE 12

/* After saving sp, an adapter stores the arguments. This is enough for about twenty. */
#define MAX_LATE_ADAPTER 256

/* Enough for a barrier to save and restore every general register that a call can change. */
#define MAX_BARRIER_INSTRUCTIONS 24

static const struct frame_extent no_frame = { sizeof(uint64_t), false };

static __always_inline uint64_t slot_bytecode(const struct hotspot *jvm)
{
	return jvm->version == 8 ? 56 : 64;
}

static __always_inline uint64_t frameless_return(const struct hotspot_walk *walk,
						 uint64_t caller_sp)
{
	return stack_word(walk, caller_sp - sizeof(uint64_t));
}

/* A call goes to a distance, or through a register. */
static __always_inline bool follows_call(const struct hotspot_walk *walk)
{
	uint64_t before = code_at(walk, -8);

	return (uint8_t)(before >> 24) == CALL || (before >> 48 & 0xf8ff) == 0xd0ff;
}

/* "pop", with or without the prefix of the upper registers. Returns its size, or 0. */
static __always_inline int size_of_pop(uint64_t code)
{
	return (code & 0xf8) == 0x58 ? 1 : (code & 0xf8ff) == 0x5841 ? 2 : 0;
}

static __always_inline bool pops_arguments(const struct hotspot_walk *walk, uint64_t return_address)
{
	uint64_t code = runtime_read_word(walk->reader.memory, return_address);

	return size_of_pop(code) && size_of_pop(code >> 8 * size_of_pop(code));
}

/* "test %eax, ADDRESS", where the address is in rip or in any other one register. */
static __always_inline bool is_safepoint_poll(uint64_t code)
{
	if ((uint8_t)code == 0x41)
		code >>= 8;
	return (code & 0x38ff) == 0x0085;
}

/* The size of an instruction that can come between an epilogue's "pop %rbp" and "ret", or 0. */
static __always_inline int size_after_pop(uint64_t code)
{
	switch (code & 0xffffff) {
	case 0x978b4d: /* mov N(%r15), %r10 */
		return 7;
	case 0x028541: /* test %eax, (%r10) */
		return 3;
	case 0x7f8149: /* cmpq $N, n(%r15) */
		return 8;
	case 0x7f8349: /* cmpq $n, n(%r15) */
		return 5;
	}
	if ((code & 0xffff) == LOAD_R10)
		return 10;

	/* test %eax, N(%rip), or a conditional jump */
	return (code & 0xffff) == 0x0585 || (code & 0xf0ff) == 0x800f ? 6 : 0;
}

/* To stop at a safepoint as it returns, a method stores its pc by way of r10, and jumps. */
static __always_inline bool stops_on_return(const struct hotspot_walk *walk, uint64_t code)
{
	int store = (code & 0xffff) == LOAD_R10 ? 10 : (uint8_t)code == JMP ? -7 : 0;

	return ((store ? code_at(walk, store) : code) & 0xffffff) == STORE_R10 &&
	       (code_at(walk, store - 10) & 0xffff) == LOAD_R10 &&
	       (uint8_t)code_at(walk, store + 7) == JMP;
}

static __always_inline bool has_popped_frame(const struct hotspot_walk *walk, uint64_t code)
{
	uint64_t before = code_at(walk, -7);

	/* Only the checks after that pop compare sp with a limit: "cmp N(%r15), %rsp". */
	if ((code & 0x3fffff) == COMPARE_RSP || (before & 0xffffff) == (COMPARE_RSP | 1 << 23))
		return true;

	/* Code that passes an exception on has no ret after "add $n, %rsp; pop %rbp". */
	if ((before >> 16 & 0xff00ffffff) == ((uint64_t)POP_RBP << 32 | ADD_TO_RSP) ||
	    stops_on_return(walk, code))
		return true;
	for (int i = 0, distance = 0, size; i < 2 && (size = size_after_pop(code)); i++)
		code = code_at(walk, distance += size);
	return (uint8_t)code == RET;
}

/*
 * A prologue has one of two forms, and may go on with a check for the collector:
 *
 *	push %rbp		sub $N, %rsp
 *	[mov %rsp, %rbp]	mov %rbp, N-8(%rsp)
 *	sub $N, %rsp
 */
static __always_inline struct frame_extent prologue_extent(const struct hotspot_walk *walk,
							   uint64_t size)
{
	uint32_t before = code_at(walk, -4);

	if (before >> 24 == PUSH_RBP || before == ((uint32_t)MOV_RSP_RBP << 8 | PUSH_RBP))
		return (struct frame_extent){ FRAME_RECORD_SIZE, true };
	for (int distance = 4; distance <= MAX_LATE_PROLOGUE; distance++)
		if ((code_at(walk, -distance) & 0xfffdff) == SUB_FROM_RSP) /* of either size */
			return (struct frame_extent){ size, (code_at(walk, 0) & 0xff3fffff) !=
								    RBP_TO_TOP };
	return no_frame;
}

static __always_inline struct frame_extent body_extent(const struct hotspot_walk *walk,
						       uint64_t size)
{
	uint64_t code = code_at(walk, 0);

	if ((uint8_t)code == POP_RBP)
		return (struct frame_extent){ FRAME_RECORD_SIZE, true };
	return has_popped_frame(walk, code) ? no_frame : (struct frame_extent){ size, true };
}

static __always_inline bool is_setting_frame_pointer(const struct hotspot_walk *walk)
{
	return (code_at(walk, 0) & 0xffffff) == MOV_RSP_RBP;
}

/*
 * The top of a stub's frame can hold an old return address, so its frame pointer is the better
 * guide. But under -XX:+PreserveFramePointer, that pointer may just be the caller's.
 */
static __always_inline bool prefers_frame_pointer(const struct hotspot_walk *walk,
						  uint64_t return_address)
{
	uint8_t opcode = code_at(walk, 0);

	(void)return_address;
	return opcode != PUSH_RBP && opcode != RET && !walk->reader.jvm->preserves_frame_pointer;
}

/*
 * The adapter into the interpreter follows the one out of it, which ends with "jmp *%r11". It can
 * begin with a call to patch its caller, around which it keeps sp in r13.
 */
static __always_inline uint64_t sp_above_adapter(const struct hotspot_walk *walk, uint64_t saved)
{
	for (int distance = 3; distance <= MAX_LATE_ADAPTER; distance++) {
		uint32_t code = code_at(walk, -distance) & 0xffffff;

		if (code == MOV_RSP_R13 || code == LEA_RSP_R13)
			return saved;
		if (code == JMP_R11 || code == MOV_R13_RSP)
			break;
	}
	return walk->now.sp + no_frame.size;
}

/*
 * Such a stub pops its return address, and jumps to a handler. One of them is compiled code with a
 * frame of @size, to whose top it copies that address by a push and a pop.
 */
static __always_inline struct frame_registers caller_of_thrower(const struct hotspot_walk *walk,
								uint64_t code, uint64_t size)
{
	uint64_t sp = walk->now.sp, popped = stack_word(walk, sp - sizeof(uint64_t));
	uint64_t rdx = register_value(walk, HOTSPOT_RDX);

	if (!walk->state->pc_is_exact)
		return (struct frame_registers){};
	if (walk->now.pc == code && (uint8_t)code_at(walk, 0) == PUSH_RDX)
		return (struct frame_registers){ rdx, sp, walk->now.fp };

	/* One makes room for the frame pointer, and that slot can still have the return address. */
	if ((uint32_t)code_at(walk, 0) == RBP_TO_TOP)
		return caller_by_extent(walk, (struct frame_extent){ FRAME_RECORD_SIZE, false });
	if (walk->now.pc != code && is_code(walk, popped) && popped != stack_word(walk, sp) &&
	    (popped == rdx || popped == register_value(walk, HOTSPOT_RCX)))
		return (struct frame_registers){ popped, sp, walk->now.fp };
	if ((runtime_read_word(walk->reader.memory, code) & 0xffffff) != SUB_FROM_RSP)
		return (struct frame_registers){};
	if ((uint32_t)code_at(walk, 0) == POP_TO_TOP)
		size += sizeof(uint64_t);
	return caller_by_extent(walk, walk->now.pc - code < STUB_PROLOGUE ?
					      prologue_extent(walk, size) :
					      body_extent(walk, size));
}

/* Here the slots are pushed one by one, so has_room_for_slots() finds an unfinished frame. */
static __always_inline bool is_frame_unfinished(const struct hotspot_walk *walk)
{
	(void)walk;
	return false;
}

/* The caller's sp is in rbx. Below it are the exception, the return address and maybe padding. */
static __always_inline bool seeks_handler(const struct hotspot_walk *walk)
{
	uint64_t rbx = register_value(walk, HOTSPOT_RBX);

	return rbx - walk->now.sp - 16 <= 8 && is_code(walk, stack_word(walk, rbx - 16));
}

/* After a call, a method loads sp from SLOT_LAST_SP, in some JDKs via rcx, and clears it. */
static __always_inline bool is_resuming(const struct hotspot_walk *walk)
{
	uint32_t code = code_at(walk, 0);

	return code == 0xf0658b48 || code == 0xf04d8b48 || code == 0xcd648d48 || code == 0xf045c748;
}

/* On the way out, the return address moves from the stack to r13, or to rdx for an exception. */
static __always_inline uint64_t leaving_return(const struct hotspot_walk *walk, uint64_t rbx)
{
	uint64_t r13 = register_value(walk, HOTSPOT_R13), top = stack_word(walk, walk->now.sp);

	if (is_code(walk, r13))
		return r13;

	/* The frame pointer has just been popped. */
	if (stack_word(walk, walk->now.sp - 8) == walk->now.fp && rbx != walk->now.sp &&
	    is_code(walk, top))
		return top;
	return seeks_handler(walk) ? stack_word(walk, rbx - 16) : register_value(walk, HOTSPOT_RDX);
}

/*
 * On the way in, r13 has the caller's sp, and the return address moves to rax while the locals are
 * pushed. On the way out, rbx has that sp.
 */
static __always_inline struct frame_registers caller_between_frames(const struct hotspot_walk *walk)
{
	uint64_t sp = walk->now.sp, fp = walk->now.fp, top = stack_word(walk, sp);
	uint64_t rax = register_value(walk, HOTSPOT_RAX), rbx = register_value(walk, HOTSPOT_RBX);
	uint64_t r13 = register_value(walk, HOTSPOT_R13);
	bool is_entering = is_near_sp(walk, r13);

	if (is_resuming(walk))
		return (struct frame_registers){};
	for (int pops = 0; pops <= 2; pops++)
		if ((uint32_t)code_at(walk, -pops) == TO_HANDLER)
			return (struct frame_registers){ pops ? register_value(walk, HOTSPOT_RDX) :
								top,
							 sp + (2 - pops) * sizeof(uint64_t), fp };
	if (!is_entering && is_near_sp(walk, rbx))
		return (struct frame_registers){ leaving_return(walk, rbx), rbx, fp };
	if (is_code(walk, rax) && rax == stack_word(walk, sp - 8)) {
		if ((code_at(walk, 0) & 0xffffff) == MOV_RSP_R13)
			return (struct frame_registers){ rax, sp, fp };
		if (is_entering)
			return (struct frame_registers){ rax, r13, fp };
	}
	if (is_code(walk, top))
		return (struct frame_registers){ top, is_entering ? r13 : sp + no_frame.size, fp };

	/* The new frame has its record, but not yet all of its slots. */
	uint64_t pushed = fp - sp <= slot_bytecode(walk->reader.jvm) ? stack_word(walk, fp + 8) : 0;

	if (pushed && (pushed == rax || !is_code(walk, rax)))
		return (struct frame_registers){ pushed,
						 fp == sp ? r13 :
							    stack_word(walk, fp - SLOT_SENDER_SP),
						 stack_word(walk, fp) };
	return (struct frame_registers){ is_entering ? rax : 0, r13, fp };
}

/* The collectors' barriers push nothing here until they have work to do. */
static __always_inline void leave_barrier(struct hotspot_walk *walk, bool even_at_pop)
{
	(void)walk, (void)even_at_pop;
}

/* The size of the operand that begins with the ModRM byte at the low end of @code. */
static __always_inline uint64_t size_of_operand(uint64_t code)
{
	uint64_t mode = code >> 6 & 3, has_index = mode != 3 && (code & 7) == 4;

	return 1 + has_index + (0x0410 >> 4 * mode & 0xf);
}

/* The size of an instruction that saves or restores a register, or makes a call, or else 0. */
static __always_inline uint64_t size_in_barrier(uint64_t code)
{
	if ((code & 0xfdf8) == 0x8948 || (code & 0xfff8) == 0x8d48) /* mov or lea */
		return 2 + size_of_operand(code >> 16);
	if ((code & 0xffffff) == VZEROUPPER || (code & 0xffffff) == CALL_R10)
		return 3;
	if ((code & 0xfe00ff) == 0x1000c5) /* vmovsd and the like */
		return 3 + size_of_operand(code >> 24);
	return (uint8_t)code == CALL ? 5 : (code & 0xffff) == LOAD_R10 ? 10 : 0;
}

/* Such a barrier ends with "add $n, %rsp" and a jump back into the method. */
RUNTIME_FUNCTION uint64_t spilled_by_barrier(uint64_t reader, uint64_t pc)
{
	uint64_t code = runtime_read_word(runtime_memory(reader), pc), size;

	for (int i = 0; i < MAX_BARRIER_INSTRUCTIONS && (size = size_in_barrier(code)); i++)
		code = runtime_read_word(runtime_memory(reader), pc += size);
	return (code & 0xfd00ffffff) == ((uint64_t)JMP << 32 | ADD_TO_RSP) ? code >> 24 & 0xff : 0;
}

/* There is no link register, so has_popped_frame() looks for the code that leaves. */
static __always_inline bool has_left_frame(const struct hotspot_walk *walk, uint64_t size,
					   uint64_t start, uint64_t end)
{
	(void)walk, (void)size, (void)start, (void)end;
	return false;
}
