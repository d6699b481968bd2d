/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the BPF program needs to know about the x86-64 kernel. */
#pragma once

#include "bpf/shared/unwind_state.h"
#include "vmlinux/helpers.h"

#define USER32_CS 0x23

/* struct pt_regs, whose layout is part of the ABI. */
struct cpu_regs {
	uint64_t r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	uint64_t orig_ax, ip, cs, flags, sp, ss;
};

static inline bool arch_in_user_mode(const struct cpu_regs *regs)
{
	return regs->cs & 3;
}

static inline bool arch_is_32_bit(const struct cpu_regs *user)
{
	return (uint16_t)user->cs == USER32_CS;
}

/*
 * The preempt count is a per-CPU variable, which BPF can find only with CONFIG_KALLSYMS_ALL. But
 * softirqs run on the interrupt stack, and a task's own stack ends at its saved user registers.
 */
static inline bool arch_in_softirq(const struct cpu_regs *regs, struct task_struct *task)
{
	uint64_t sp = regs->sp;

	return sp < (uint64_t)task->stack || sp > (uint64_t)task_pt_regs(task);
}

/*
 * Whether the kernel code that has @local on its stack runs for an interrupt, and not for @task. An
 * interrupt in user mode stays on the task's stack, and there it cannot be told from a fault.
 */
static inline bool arch_in_interrupt(uint64_t local, struct task_struct *task)
{
	const struct cpu_regs *user = task_pt_regs(task);

	if (local < (uint64_t)task->stack || local > (uint64_t)user)
		return true;

	int64_t system_call = 0;

	bpf_probe_read_kernel(&system_call, sizeof(system_call), &user->orig_ax);
	return system_call < 0 && !(task->flags & (PF_KTHREAD | PF_EXITING));
}

static inline uint64_t arch_thread_pointer(struct task_struct *task)
{
	return BPF_CORE_READ(task, thread.fsbase);
}

static inline uint64_t arch_first_argument(const struct cpu_regs *regs)
{
	return regs->di;
}

static inline uint64_t arch_second_argument(const struct cpu_regs *regs)
{
	return regs->si;
}

static inline uint64_t arch_stack_pointer(const struct cpu_regs *regs)
{
	return regs->sp;
}

static inline uint64_t arch_last_saved_register(const struct cpu_regs *regs)
{
	return regs->r15;
}

static inline void arch_load_registers(struct unwind_state *state, const struct cpu_regs *user)
{
	uint64_t *dwarf = state->regs;

	dwarf[0] = user->ax;
	dwarf[1] = user->dx;
	dwarf[2] = user->cx;
	dwarf[3] = user->bx;
	dwarf[4] = user->si;
	dwarf[5] = user->di;
	dwarf[6] = user->bp;
	dwarf[7] = user->sp;
	dwarf[8] = user->r8;
	dwarf[9] = user->r9;
	dwarf[10] = user->r10;
	dwarf[11] = user->r11;
	dwarf[12] = user->r12;
	dwarf[13] = user->r13;
	dwarf[14] = user->r14;
	dwarf[15] = user->r15;
	state->pc = user->ip;

	/*
	 * SYSCALL leaves its return address in both rip and rcx. It can be a function's last
	 * instruction, as it is in the signal trampoline.
	 */
	state->pc_is_exact = (int64_t)user->orig_ax < 0 || user->cx != user->ip;
}
