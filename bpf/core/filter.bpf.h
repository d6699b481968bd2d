/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which ticks become samples. */
#pragma once

#include "bpf/core/task.bpf.h"

static inline uint32_t matches(void *map, const void *key)
{
	uint32_t *found = bpf_map_lookup_elem(map, key);

	return found ? *found : 0;
}

static inline bool in_any_cgroup(uint32_t first, uint32_t count)
{
	for (uint32_t i = 0; i < MAX_CGROUPS && i < count; i++)
		if (bpf_current_task_under_cgroup(&chosen_cgroups, first + i) == 1)
			return true;
	return false;
}

static inline bool in_chosen_cgroups(void)
{
	uint32_t first = 0;

	for (int group = 0; group < CGROUPS_EXCLUDED; group++) {
		if (config.cgroups[group] && !in_any_cgroup(first, config.cgroups[group]))
			return false;
		first += config.cgroups[group];
	}
	return !in_any_cgroup(first, config.cgroups[CGROUPS_EXCLUDED]);
}

static inline bool is_in_target(void)
{
	return in_chosen_cgroups() &&
	       (!config.ancestor || descends_from_command(bpf_get_current_task()));
}

/* The checks that need no identity, and so come first. */
static inline bool may_be_wanted(const struct cpu_regs *regs, struct task_struct *task)
{
	if (!task->pid && !config.keep_idle && !arch_in_softirq(regs, task))
		return false;
	return is_in_target();
}

static inline uint8_t *family_flag(uint32_t pid)
{
	struct family_flags *flags = bpf_map_lookup_elem(&family, &(uint32_t){ pid / FAMILY_ROW });

	return flags ? &flags->of[pid % FAMILY_ROW] : NULL;
}

static inline bool is_in_family(uint32_t pid)
{
	uint8_t *flag = family_flag(pid);

	return flag && *flag;
}

static inline bool has_chosen_pid(const struct task_identity *identity, struct task_struct *task)
{
	if (config.with_children)
		return is_in_family(identity->pid);

	/* A task that started after we did has only inherited the number. */
	return task->group_leader->start_time <= config.started &&
	       matches(&chosen_ids, &identity->pid) & MATCH_PID;
}

static inline bool is_wanted(const struct task_identity *identity, struct task_struct *task)
{
	if (config.pid_namespace && !identity->pid)
		return false;
	if (config.by_pid && !has_chosen_pid(identity, task))
		return false;
	if (config.by_tid && (task->start_time > config.started ||
			      !(matches(&chosen_ids, &identity->tid) & MATCH_TID)))
		return false;
	if (!config.by_comm && !config.exclude_comms)
		return true;

	struct comm key __attribute__((aligned(8)));

	read_comm(key.name, task->group_leader);

	uint32_t match = matches(&chosen_comms, &key);

	read_program_name(key.name, task);
	match |= matches(&chosen_comms, &key);
	return !(match & MATCH_EXCLUDED_COMM) && (!config.by_comm || match & MATCH_COMM);
}

/* The whole filter, for a task that has hit a uprobe. Sets the numbers in @identity. */
static __always_inline bool is_current_wanted(struct task_identity *identity)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!is_in_target())
		return false;
	identity->pid = task_pid(task);
	identity->tid = task_tid(bpf_get_current_task());
	return is_wanted(identity, task);
}
