/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the unwind step needs to know about each user-space ABI. Registers go by DWARF number. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#if defined(__TARGET_ARCH_x86) || (!defined(__TARGET_ARCH_arm64) && defined(__x86_64__))

#define ABI_REGS 16
#define ABI_FP	 6
#define ABI_SP	 7

/* The callee-saved registers, with the frame pointer first: rbp, rbx, r12 to r15. */
#define ABI_SAVED_REGS 6

static inline unsigned int abi_saved_reg(unsigned int index)
{
	return index == 0 ? ABI_FP : index == 1 ? 3 : 10 + index;
}

/* The same as a mask, with sp. */
#define ABI_PRESERVED 0xf0c8U

/* Where the kernel saves these in its struct pt_regs, in words. */
#define SAVED_SP	     19
#define SAVED_RESULT	     10
#define SAVED_FIRST_ARGUMENT 14

/* rdi, rsi, rdx and rcx. */
static inline unsigned int saved_argument(unsigned int index)
{
	return SAVED_FIRST_ARGUMENT - index;
}

/* The caller's stack starts right above a frame record. */
#define ABI_FRAME_RECORD_IS_TOP true

/* Go's own code keeps the running goroutine here. */
#define ABI_GO_GOROUTINE_REG 14

/* Where glibc keeps a thread's table of thread-local blocks, from the thread pointer. */
#define ABI_DTV_OFFSET 8

/* Whether its record of the thread ends at the thread pointer. Otherwise it starts there. */
#define ABI_PTHREAD_IS_BELOW false

/* Where the kernel's signal frame holds each register, in words above the trampoline's sp. */
#define ABI_SIGNAL_PC_SLOT 21

static inline unsigned int abi_signal_slot(unsigned int reg)
{
	/* struct sigcontext, 5 words into a ucontext: r8-r15, di, si, bp, bx, dx, ax, cx, sp. */
	static const uint8_t low_regs[] = { 18, 17, 19, 16, 14, 13, 15, 20 };

	return reg < 8 ? low_regs[reg] : reg - 3;
}

static inline uint64_t abi_code_address(uint64_t pointer, uint64_t stack_top)
{
	(void)stack_top;
	return pointer;
}

#elif defined(__TARGET_ARCH_arm64) || defined(__aarch64__)

#define ABI_REGS       32
#define ABI_FP	       29
#define ABI_SP	       31

/* The callee-saved registers, with the frame pointer first: x29 down to x19. */
#define ABI_SAVED_REGS 11

static inline unsigned int abi_saved_reg(unsigned int index)
{
	return ABI_FP - index;
}

/* The same as a mask, with sp. */
#define ABI_PRESERVED  0xbff80000U

#define SAVED_SP		31
#define SAVED_RESULT		0
#define SAVED_FIRST_ARGUMENT	0

static inline unsigned int saved_argument(unsigned int index)
{
	return index;
}

/* A frame record can be anywhere in its frame. */
#define ABI_FRAME_RECORD_IS_TOP false

#define ABI_GO_GOROUTINE_REG 28

#define ABI_DTV_OFFSET 0

#define ABI_PTHREAD_IS_BELOW true

/* A siginfo of 16 words, 22 words of ucontext and the fault address come before x0. */
#define ABI_SIGNAL_PC_SLOT   (39 + 32)

static inline unsigned int abi_signal_slot(unsigned int reg)
{
	return 39 + reg;
}

/*
 * Pointer authentication signs a return address in the bits that addresses do not use. How many
 * those are depends on the kernel's configuration, but the main stack is at the top of them all.
 */
static inline uint64_t abi_code_address(uint64_t pointer, uint64_t stack_top)
{
	uint64_t mask = stack_top;

	for (unsigned int shift = 1; shift < 64; shift *= 2)
		mask |= mask >> shift;
	return pointer & mask;
}

#else
#error "stacktap runs on x86-64 and arm64"
#endif

/* The size to which programs align their code, so that they can move it to huge pages. */
#define HUGE_PAGE_SIZE (UINT64_C(1) << 21)

/* Whether a function may change @reg without putting it back. */
static inline bool abi_is_scratch(unsigned int reg)
{
	return !((uint64_t)ABI_PRESERVED >> reg & 1);
}

/*
 * Whether the eight bytes of @code may end with a call. On x86-64, a direct one is e8, and an
 * indirect one is ff /2 in up to 7 bytes.
 */
static inline bool abi_ends_with_call(uint64_t code)
{
	if (!ABI_FRAME_RECORD_IS_TOP) /* bl, or blr in any of its forms */
		return code >> 58 == 0x25 || (code >> 32 & 0xfeff0000) == 0xd63f0000;

	/* This has no branches, which would cost the verifier time. */
	uint64_t is_call = (((code >> 24 & 0xff) ^ 0xe8) - 1) >> 63;

	for (int length = 2; length <= 7; length++)
		is_call |= (((code >> 8 * (8 - length) & 0x38ff) ^ 0x10ff) - 1) >> 63;
	return is_call;
}
