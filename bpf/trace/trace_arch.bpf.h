/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How each architecture calls a function, and what a probe looks like in memory. */
#pragma once

#include "bpf/lib/common.bpf.h"

/* 0 if it cannot be read. */
static inline uint64_t user_word(uint64_t address)
{
	uint64_t word;

	read_user(&word, sizeof(word), address);
	return word;
}

#ifdef __TARGET_ARCH_x86

typedef uint8_t breakpoint;
#define BREAKPOINT 0xcc

static inline uint64_t arch_pc(const struct cpu_regs *regs)
{
	return regs->ip;
}

static inline uint64_t arch_sp(const struct cpu_regs *regs)
{
	return regs->sp;
}

/* At a function's first instruction. */
static inline uint64_t arch_return_address(const struct cpu_regs *regs)
{
	return user_word(regs->sp);
}

/* Whether the call that began at @sp with @return_address has been overwritten since. */
static inline bool arch_call_is_gone(uint64_t sp, uint64_t return_address)
{
	uint64_t found = user_word(sp);

	return found && return_address && found != return_address;
}

#else

typedef uint32_t breakpoint;
#define BREAKPOINT 0xd42000a0

static inline uint64_t arch_pc(const struct cpu_regs *regs)
{
	return regs->pc;
}

static inline uint64_t arch_sp(const struct cpu_regs *regs)
{
	return regs->x_and_sp[31];
}

static inline uint64_t arch_return_address(const struct cpu_regs *regs)
{
	return regs->x_and_sp[30];
}

/* Each function keeps its return address where it likes, so there is no telling. */
static inline bool arch_call_is_gone(uint64_t sp, uint64_t return_address)
{
	(void)sp;
	(void)return_address;
	return false;
}

#endif

/* Looking for the breakpoint needs no list of probes, nor of where their files are mapped. */
static inline bool has_probe(uint64_t address)
{
	breakpoint instruction;

	read_user(&instruction, sizeof(instruction), address);
	return instruction == BREAKPOINT;
}
