/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What user space needs in order to name a stack's JIT frames. */
#pragma once

#include "bpf/core/task.bpf.h"

/*
 * The start times of processes that are known to have no jitdump. Their samples need no time, and
 * so can share a count. One that drops out of this only costs more.
 */
#define MAX_UNTIMED_PROCESSES 1024
DEFINE_MAP(untimed_jits, LRU_HASH, uint64_t, bool, MAX_UNTIMED_PROCESSES, 0);

/* This wakes the loader, which can find the process's files only while it lives. */
static inline void announce_jit(struct sample *sample, struct task_struct *task, uint64_t id)
{
	struct process_record record = { .header = { RECORD_JIT, sample->generation, id },
					 .time = bpf_ktime_get_ns() };
	uint64_t *slot = announced_slot(id);

	describe_process(&record.process, &sample->task.identity, task);
	if (slot && !bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP))
		*slot = id;
}

/* For a sample of the current task that has such frames. */
GLOBAL int note_jit(struct sample *sample)
{
	if (!sample)
		return 0;

	struct task_struct *task = (void *)bpf_get_current_task();
	uint64_t start_time = BPF_CORE_READ(task, group_leader, start_time);
	uint64_t id = hash_word(hash_word(hash_start(sample, ID_JIT), start_time),
				sample->task.identity.exec_count);

	if (!is_announced(id))
		announce_jit(sample, task, id);
	if (!sample->key.time && !bpf_map_lookup_elem(&untimed_jits, &start_time))
		sample->key.time = bpf_ktime_get_ns();
	return 0;
}
