/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the BPF program needs to know about the arm64 kernel. */
#pragma once

#include "bpf/shared/unwind_state.h"
#include "vmlinux/helpers.h"

#define PSR_LEVEL_MASK 0x0c
#define PSR_MODE32_BIT 0x10
#define SOFTIRQ_OFFSET 0x100
#define HARDIRQ_MASK   0xff0000 /* with the NMI's bits */

/* struct user_pt_regs, whose layout is part of the ABI, and with which struct pt_regs starts. */
struct cpu_regs {
	uint64_t x_and_sp[32];
	uint64_t pc, pstate;
};

static inline bool arch_is_32_bit(const struct cpu_regs *regs)
{
	return regs->pstate & PSR_MODE32_BIT;
}

static inline bool arch_in_user_mode(const struct cpu_regs *regs)
{
	return !(regs->pstate & PSR_LEVEL_MASK);
}

static inline bool arch_in_softirq(const struct cpu_regs *regs, struct task_struct *task)
{
	(void)regs;
	return task->thread_info.preempt.count & SOFTIRQ_OFFSET;
}

static inline bool arch_in_interrupt(uint64_t local, struct task_struct *task)
{
	(void)local;
	return task->thread_info.preempt.count & (HARDIRQ_MASK | SOFTIRQ_OFFSET);
}

/*
 * The kernel learns of a new one at a context switch. Until then a main thread has 0 here, or the
 * pointer that it had before its exec.
 */
static inline uint64_t arch_thread_pointer(struct task_struct *task)
{
	return BPF_CORE_READ(task, thread.uw.tp_value);
}

static inline uint64_t arch_first_argument(const struct cpu_regs *regs)
{
	return regs->x_and_sp[0];
}

static inline uint64_t arch_second_argument(const struct cpu_regs *regs)
{
	return regs->x_and_sp[1];
}

static inline uint64_t arch_stack_pointer(const struct cpu_regs *regs)
{
	return regs->x_and_sp[ABI_SP];
}

static inline uint64_t arch_last_saved_register(const struct cpu_regs *regs)
{
	return regs->x_and_sp[28];
}

static inline void arch_load_registers(struct unwind_state *state, const struct cpu_regs *user)
{
	__builtin_memcpy(state->regs, user->x_and_sp, sizeof(state->regs));
	state->pc = user->pc;
	state->pc_is_exact = true;
}
