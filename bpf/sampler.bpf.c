// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * The program that runs on every tick of every CPU's clock event.
 *
 * A tick that passes the filter is a sample, and each sample ends in exactly one place: a counts
 * map, a snapshot in the ring, or a counter of losses.
 */
#include "bpf/events.bpf.h"
#include "bpf/filter.bpf.h"
#include "bpf/labels.bpf.h"
#include "bpf/snapshot.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* Shared between CPUs, so touched only under --max-samples. */
uint64_t tickets;

GLOBAL uint64_t kernel_stack_id(struct sample *sample, uint32_t depth)
{
	if (!sample || !depth)
		return 0;

	uint64_t hash = hash_start(sample, ID_KERNEL_STACK);

	for (uint32_t i = 0; i < MAX_KERNEL_FRAMES && i < depth; i++)
		hash = hash_word(hash, sample->stack.frames[i]);
	return hash;
}

/* Returns false if the stack is new and could not be sent. */
static inline bool take_kernel_stack(struct sample *sample, struct cpu_regs *context)
{
	long size = 0;

	if (config.kernel_stacks && !arch_in_user_mode(context))
		size = bpf_get_stack(context, sample->stack.frames,
				     MAX_KERNEL_FRAMES * sizeof(uint64_t), 0);

	uint32_t depth = size > 0 ? size / sizeof(uint64_t) : 0;

	sample->key.kernel_stack = kernel_stack_id(sample, depth);
	return announce_stack(sample, sample->key.kernel_stack, depth);
}

/* A key names a thread, which runs on one CPU at a time, so nothing races with this. */
static __always_inline void count_in(void *counts, struct sample *sample,
				     struct sampler_counters *tally)
{
	/* Older verifiers take no key from the argument of a global function. */
	struct sample_key key = sample->key;
	uint64_t *count = bpf_map_lookup_elem(counts, &key);
	uint64_t one = 1;

	if (count) {
		++*count;
	} else if (!announce_task(sample) ||
		   !announce_stack(sample, sample->key.user_stack, sample->depth)) {
		tally->lost_ring_full++;
		return;
	} else if (bpf_map_update_elem(counts, &key, &one, BPF_NOEXIST)) {
		tally->lost_map_full++;
		return;
	} else {
		tally->keys++;
	}
	tally->counted[BOUNDED(sample->key.status, STACK_INCOMPLETE)]++;
}

GLOBAL int record_sample(struct sample *sample, struct sampler_counters *tally)
{
	if (!sample || !tally)
		return 0;
	if (sample->key.status == STACK_UNFINISHED) {
		if (may_snapshot(sample) && announce_task(sample) &&
		    announce_stack(sample, sample->key.user_stack, sample->depth) &&
		    send_snapshot(sample))
			return 0;
		tally->snapshots_refused++;
		sample->key.status = STACK_INCOMPLETE;
		if (sample->unfinished_frame)
			push_frame(sample, sample->unfinished_frame);
	}
	if (sample->generation % 2)
		count_in(&odd_counts, sample, tally);
	else
		count_in(&even_counts, sample, tally);
	return 0;
}

/* Always returns 0, which tells perf not to write a sample of its own. */
SEC("perf_event")
int stacktap_tick(struct cpu_regs *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	uint32_t zero = 0;

	if (!may_be_wanted(context, task))
		return 0;

	struct sample *sample = bpf_map_lookup_elem(&scratch, &zero);
	struct sampler_counters *tally = bpf_map_lookup_elem(&counters, &zero);

	if (!sample || !tally)
		return 0;
	identify_task(sample, task);
	if (!is_wanted(&sample->task.identity, task))
		return 0;
	if (config.max_samples && __sync_fetch_and_add(&tickets, 1) >= config.max_samples)
		return 0;

	tally->taken++;
	sample->generation = generation;
	sample->key = (struct sample_key){ .task = task_id(sample) };
	sample->key.time = config.keep_time ? bpf_ktime_get_ns() : 0;
	if (!take_kernel_stack(sample, context)) {
		tally->lost_ring_full++;
		return 0;
	}
	walk_user_stack(sample, context, task);
	read_labels(sample);
	record_sample(sample, tally);
	return 0;
}
