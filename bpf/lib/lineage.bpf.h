/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A task's numbers, and where it comes from. The program's config must be declared first, with the
 * fields pid_namespace, ancestor and started.
 */
#pragma once

#include "bpf/lib/common.bpf.h"

#define MAX_PID_NS_LEVEL 32

/* How many generations below the command a process can be. */
#define MAX_ANCESTORS 256

/* @pid as the loader sees it, or 0 if it is outside the loader's namespace. */
static inline uint32_t visible_pid(struct pid *pid)
{
	void *numbers = (void *)pid + bpf_core_field_offset(struct pid, numbers);
	uint32_t deepest = BPF_CORE_READ(pid, level);

	for (uint64_t level = 0; level <= MAX_PID_NS_LEVEL && level <= deepest; level++) {
		struct upid *number = numbers + level * bpf_core_type_size(struct upid);

		if (BPF_CORE_READ(number, ns, ns.inum) == config.pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

/* Returns 0 for a task outside the loader's namespace. @address is that of a task_struct. */
GLOBAL uint32_t task_tid(uint64_t address)
{
	struct task_struct *task = (void *)address;

	return config.pid_namespace ? visible_pid(BPF_CORE_READ(task, thread_pid)) :
				      (uint32_t)BPF_CORE_READ(task, pid);
}

static inline uint32_t task_pid(struct task_struct *task)
{
	return task_tid((uint64_t)BPF_CORE_READ(task, group_leader));
}

/*
 * The loader adopts its command's orphans, so every descendant has it among its ancestors, and
 * there is no list of processes to keep up to date. Children that it had before do not count,
 * nor do its workers, which never call exec.
 */
GLOBAL int descends_from_command(uint64_t address)
{
	struct task_struct *task = (void *)address;

	for (int i = 0; config.ancestor && i < MAX_ANCESTORS; i++) {
		if (BPF_CORE_READ(task, group_leader, start_time) < config.started)
			return false;

		uint64_t execs = BPF_CORE_READ(task, self_exec_id);

		task = BPF_CORE_READ(task, real_parent);
		if (task_pid(task) == config.ancestor)
			return execs != BPF_CORE_READ(task, self_exec_id);
	}
	return false;
}
