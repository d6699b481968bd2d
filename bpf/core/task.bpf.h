/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Who a sample's task is. Its names are read here, at the moment of the sample, because by the
 * time user space could look, the task and even its cgroup may be gone.
 */
#pragma once

#include "bpf/core/announce.bpf.h"
#include "bpf/lib/lineage.bpf.h"
#include "bpf/lib/process_name.bpf.h"
#include "bpf/lib/task_paths.bpf.h"

/* Picks the counts map, and salts the ids. The loader starts it at random and adds 1 per drain. */
volatile uint64_t generation;

/* The loader adds 1 whenever it has told the kernel something new about a file. */
volatile uint64_t epoch;

/*
 * Appends the subject's command line to the task's names, if the subject is the current task. A
 * process that has written a title over the last NUL of its arguments ends that with its own NUL.
 */
GLOBAL int add_cmdline(struct sample *sample)
{
	if (!sample || !config.keep_cmdline || sample->subject != bpf_get_current_task() ||
	    sample->task.names_size > TASK_NAMES_SIZE)
		return 0;

	struct task_record *record = &sample->task;
	struct task_struct *task = (void *)sample->subject;
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	uint64_t start = BPF_CORE_READ(mm, arg_start), end = BPF_CORE_READ(mm, arg_end);
	char *text = record->names + BOUNDED(record->names_size, TASK_NAMES_SIZE), last = 0;
	long size = (long)BOUNDED(end - start, MAX_NAME_SIZE);

	if (end <= start || read_user(&last, 1, end - 1))
		return 0;
	if (last)
		size = read_user_string(text, MAX_NAME_SIZE, start);
	else if (read_user(text, size, start))
		return 0;
	record->cmdline_size = size > 0 ? size : 0;
	record->names_size += record->cmdline_size;
	return 0;
}

/* The names are free until the task is announced. */
GLOBAL uint64_t hash_cmdline(struct sample *sample)
{
	typedef uint64_t __attribute__((may_alias)) word;
	uint64_t hash = 0;

	if (!sample || !config.keep_cmdline)
		return 0;

	word *words = (word *)sample->task.names;

	for (uint32_t i = 0; i < MAX_NAME_SIZE / sizeof(word); i++)
		words[i] = 0;
	sample->task.names_size = 0;
	add_cmdline(sample);
	for (uint32_t i = 0; i < MAX_NAME_SIZE / sizeof(word); i++)
		hash = hash_word(hash, words[i]);
	return hash;
}

/* @task is the one at sample->subject. */
static inline void identify_task(struct sample *sample, struct task_struct *task)
{
	struct task_identity *identity = &sample->task.identity;
	struct mm_struct *mm = task->mm;

	*identity = (struct task_identity){
		.pid = config.pid_namespace ? task_pid(task) : (uint32_t)task->tgid,
		.tid = config.pid_namespace ? task_tid(sample->subject) : (uint32_t)task->pid,
		.start_time = task->start_time,
		.exec_count = task->self_exec_id,
		.cgroup_id = config.has_cgroup_v1 ? deepest_cgroup_id(sample->subject) :
						    task->cgroups->dfl_cgrp->kn->id,
		.exe_file = mm ? (uint64_t)mm->exe_file : 0,
		.cpu = config.keep_cpu ? bpf_get_smp_processor_id() : 0,
	};
	if (config.keep_cmdline)
		identity->cmdline = hash_cmdline(sample);
	read_comm(identity->thread, task);
	if (task->pid == task->tgid)
		__builtin_memcpy(identity->process, identity->thread, COMM_SIZE);
	else
		read_comm(identity->process, task->group_leader);
	rename_main_thread(identity->process, task);
}

static __always_inline uint64_t hash_bytes(uint64_t hash, const void *bytes, uint32_t size)
{
	typedef uint64_t __attribute__((may_alias)) word;

	for (uint32_t i = 0; i < size / sizeof(word); i++)
		hash = hash_word(hash, ((const word *)bytes)[i]);
	return hash;
}

static inline uint64_t task_id(const struct sample *sample)
{
	return hash_bytes(hash_start(sample, ID_TASK), &sample->task.identity,
			  sizeof(sample->task.identity));
}

/* An id that all the tasks in the sample's process, or all those of its program, share. */
static __always_inline uint64_t scope_id(const struct sample *sample, enum key_scope scope)
{
	const struct task_identity *identity = &sample->task.identity;
	struct file *exe = (void *)identity->exe_file;
	uint64_t hash = hash_word(hash_start(sample, ID_TASK), identity->cgroup_id);

	hash = hash_word(hash, scope == SCOPE_PROCESS ? identity->pid : UINT64_MAX);
	hash = hash_word(hash, (uint64_t)BPF_CORE_READ(exe, f_path.dentry));
	hash = hash_word(hash, BPF_CORE_READ(exe, f_inode, i_ino));
	return hash_bytes(hash, identity->process, sizeof(identity->process));
}

static inline uint32_t innermost_pid(struct pid *pid)
{
	void *numbers = (void *)pid + bpf_core_field_offset(struct pid, numbers);
	struct upid *number =
		numbers + (uint64_t)BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);

	return BPF_CORE_READ(number, nr);
}

/* Fills in sample->task.process. */
GLOBAL int describe_process(struct sample *sample)
{
	if (!sample)
		return 0;

	struct process_facts *facts = &sample->task.process;
	const struct task_identity *identity = &sample->task.identity;
	struct task_struct *task = (void *)sample->subject;
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	struct mount *root = (void *)BPF_CORE_READ(task, fs, root.mnt) -
			     bpf_core_field_offset(struct mount, mnt);
	uint64_t awake = bpf_ktime_get_ns() - BPF_CORE_READ(leader, start_time);
	uint64_t age = bpf_ktime_get_boot_ns() - BPF_CORE_READ(leader, start_boottime);

	facts->pid = identity->pid;
	facts->tid = identity->tid;
	facts->inner_pid = innermost_pid(BPF_CORE_READ(leader, thread_pid));
	facts->uid = BPF_CORE_READ(task, cred, fsuid.val);
	facts->start_time = BPF_CORE_READ(leader, start_time);
	facts->exec_count = identity->exec_count;
	facts->suspended = age - awake;
	facts->root_mount = BPF_CORE_READ(root, mnt_id);
	facts->root_inode = BPF_CORE_READ(task, fs, root.dentry, d_inode, i_ino);
	return 0;
}

GLOBAL int announce_task(struct sample *sample)
{
	if (!sample)
		return false;
	if (is_announced(sample->key.task))
		return true;

	struct task_struct *task = (void *)sample->subject;
	struct task_record *record = &sample->task;

	name_paths(record, task);
	if (config.keep_cmdline)
		add_cmdline(sample);
	describe_process(sample);

	return announce(sample, &record->header, RECORD_TASK, sample->key.task,
			__builtin_offsetof(struct task_record, names) +
				BOUNDED(record->names_size, sizeof(record->names)));
}
