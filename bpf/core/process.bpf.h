/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the sampler knows, and tells user space, about processes that run generated code. */
#pragma once

#include "bpf/core/task.bpf.h"

/* A process that drops out of this has its samples sent as snapshots until the next drain. */
#define MAX_PROCESS_ENTRIES 2048
DEFINE_MAP(process_entries, LRU_HASH, struct process_key, struct process_entry, MAX_PROCESS_ENTRIES,
	   0);

/* Fills in sample->process_key and sample->process, the first time that a sample needs them. */
GLOBAL int look_up_process(struct sample *sample)
{
	if (!sample || sample->process_state != PROCESS_NOT_ASKED)
		return 0;

	struct task_struct *task = (void *)sample->subject;
	struct process_key key = { sample->task.identity.pid,
				   BPF_CORE_READ(task, group_leader, start_time),
				   sample->task.identity.exec_count };
	const struct process_entry *entry = bpf_map_lookup_elem(&process_entries, &key);

	sample->process_key = key;
	sample->process_state = entry ? PROCESS_KNOWN : PROCESS_UNKNOWN;
	sample->needs_time = !entry || entry->needs_time;
	sample->runtime = entry ? entry->stepper : 0;
	if (entry && entry->stepper)
		sample->facts = entry->facts;
	return 0;
}

/* For a sample of the current task that has met generated code. Says if the process is news. */
GLOBAL int note_generated_code(struct sample *sample)
{
	if (!sample)
		return false;
	look_up_process(sample);
	if (sample->needs_time && !sample->key.time)
		sample->key.time = bpf_ktime_get_ns();
	return !is_announced(hash_process(sample, ID_PROCESS));
}

GLOBAL int announce_process(struct sample *sample)
{
	if (!sample)
		return 0;
	describe_process(sample);

	uint64_t id = hash_process(sample, ID_PROCESS);
	struct process_record *record = reserve_record(sample, sizeof(*record));

	if (!record)
		return 0;
	record->header = (struct record_header){ RECORD_PROCESS, sample->generation, id };
	record->time = bpf_ktime_get_ns();
	record->lacks_mappings = sample->lacks_mappings;
	record->process = sample->task.process;

	/* User space can read the process's files and memory only while the process lives. */
	bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
	mark_announced(id);
	return 0;
}
