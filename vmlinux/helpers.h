/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Helpers and fields that only some of the supported kernels have.
 *
 * A verifier refuses a program that can reach a helper which the kernel lacks. Before Linux 6.8 it
 * also checks every global function, even one that nothing calls, so a test in the caller is not
 * enough. The wrappers here have the test right at the call. Its answer is a constant by the time
 * that the program loads, so the verifier drops the other branch, and it costs nothing.
 */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "vmlinux/vmlinux.h"

/* RHEL calls all of its kernels 5.14, so only the kernel's own types can say what it has. */
#define HAS_HELPER(name) \
	bpf_core_enum_value_exists(enum bpf_func_id___recent, BPF_FUNC_##name##___recent)

enum bpf_func_id___recent {
	BPF_FUNC_get_attach_cookie___recent = 174, /* Linux 5.15, RHEL 9.1 */
	BPF_FUNC_task_pt_regs___recent = 175,	   /* Linux 5.15, RHEL 9.1 */
	BPF_FUNC_loop___recent = 181,		   /* Linux 5.17, RHEL 9.2 */
};

/* Does nothing on a kernel without bpf_loop(), where the loader turns off all that needs it. */
#define loop_if_supported(count, callback, context) \
	((void)(HAS_HELPER(loop) && bpf_loop(count, callback, context, 0)))

/* Of RHEL 9.0, on both architectures. */
#define STACK_PAGE_SIZE 4096

/* Where the kernel has saved the task's user registers: at the top of its kernel stack. */
static __always_inline void *task_pt_regs(struct task_struct *task)
{
	if (HAS_HELPER(task_pt_regs))
		return (void *)bpf_task_pt_regs(task);
	return BPF_CORE_READ(task, stack) +
	       (uint64_t)BPF_CORE_READ(task, stack_vm_area, nr_pages) * STACK_PAGE_SIZE -
	       bpf_core_type_size(struct pt_regs___kernel);
}

/* Whether the kernel runs this thread for a process, as it does those of io_uring and vhost. */
static __always_inline bool task_is_worker(struct task_struct *task)
{
	/* Until RHEL 9.5, the same bit is PF_USED_ASYNC, which every task may inherit from init. */
	bool has_flag = bpf_core_field_exists(struct kernel_clone_args, user_worker);

	return BPF_CORE_READ(task, flags) & (PF_IO_WORKER | (has_flag ? PF_USER_WORKER : 0));
}

/* The CPU that the task runs on, or last ran on. */
static __always_inline uint32_t task_cpu(struct task_struct *task)
{
	if (bpf_core_field_exists(task->thread_info.cpu))
		return task->thread_info.cpu;
	return ((struct task_struct___before_5_16 *)task)->cpu;
}
