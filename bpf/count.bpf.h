/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The course of a sample, whatever set it off. Once begun, it ends in exactly one place: a counts
 * map, a snapshot in the ring, or a counter of losses.
 */
#pragma once

#include "bpf/filter.bpf.h"
#include "bpf/labels.bpf.h"
#include "bpf/snapshot.bpf.h"

/* Shared between CPUs, so touched only under --max-samples. */
uint64_t tickets;

struct workplace {
	struct sample *sample;
	struct sampler_counters *tally;
};

static __always_inline bool find_workplace(uint32_t slot, struct workplace *place)
{
	place->sample = bpf_map_lookup_elem(&scratch, &slot);
	if (!place->sample)
		return false;
	place->sample->slot = slot;
	place->tally = bpf_map_lookup_elem(&counters, &slot);
	return place->tally;
}

/* For a sample that has its identity and its weight. Returns false if it is past --max-samples. */
static inline bool begin_sample(struct sample *sample, struct sampler_counters *tally)
{
	if (config.max_samples) {
		uint64_t before = __sync_fetch_and_add(&tickets, sample->weight.count);

		if (before >= config.max_samples)
			return false;
		if (sample->weight.count > config.max_samples - before)
			sample->weight.count = config.max_samples - before;
	}
	tally->taken += sample->weight.count;
	sample->generation = generation;
	sample->key = (struct sample_key){ .task = task_id(sample) };
	sample->key.time = config.keep_time ? bpf_ktime_get_ns() : 0;
	return true;
}

static __always_inline void lose_sample(const struct sample *sample, struct sampler_counters *tally,
					uint64_t *cause)
{
	*cause += sample->weight.count;
	tally->lost_time += sample->weight.time + sample->weight.queued;
}

GLOBAL uint64_t kernel_stack_id(struct sample *sample, uint32_t depth)
{
	if (!sample || !depth)
		return 0;

	uint64_t hash = hash_start(sample, ID_KERNEL_STACK);

	for (uint32_t i = 0; i < MAX_KERNEL_FRAMES && i < depth; i++)
		hash = hash_word(hash, sample->stack.frames[i]);
	return hash;
}

/* The @size bytes in sample->stack. Returns false, and the sample is lost, if the ring is full. */
static inline bool announce_kernel_stack(struct sample *sample, struct sampler_counters *tally,
					 long size)
{
	uint32_t depth = size > 0 ? size / sizeof(uint64_t) : 0;

	sample->key.kernel_stack = kernel_stack_id(sample, depth);
	if (announce_stack(sample, sample->key.kernel_stack, depth))
		return true;
	lose_sample(sample, tally, &tally->lost_ring_full);
	return false;
}

/* A key names a thread, which runs on one CPU at a time, so nothing races with this. */
static __always_inline void count_in(void *counts, struct sample *sample,
				     struct sampler_counters *tally)
{
	/* Older verifiers take no key from the argument of a global function. */
	struct sample_key key = sample->key;
	struct weight weight = sample->weight;
	struct weight *sum = bpf_map_lookup_elem(counts, &key);

	if (sum) {
		sum->count += weight.count;
		sum->time += weight.time;
		sum->queued += weight.queued;
	} else if (!announce_task(sample) ||
		   !announce_stack(sample, sample->key.user_stack, sample->depth)) {
		lose_sample(sample, tally, &tally->lost_ring_full);
		return;
	} else if (bpf_map_update_elem(counts, &key, &weight, BPF_NOEXIST)) {
		lose_sample(sample, tally, &tally->lost_map_full);
		return;
	} else {
		tally->keys++;
	}
	tally->counted[BOUNDED(sample->key.status, STACK_INCOMPLETE)] += weight.count;
}

GLOBAL int count_sample(struct sample *sample, struct sampler_counters *tally)
{
	if (!sample || !tally)
		return 0;
	if (sample->generation % 2)
		count_in(&odd_counts, sample, tally);
	else
		count_in(&even_counts, sample, tally);
	return 0;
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
		tally->snapshots_refused += sample->weight.count;
		sample->key.status = STACK_INCOMPLETE;
		if (sample->unfinished_frame)
			push_frame(sample, sample->unfinished_frame);
	}
	return count_sample(sample, tally);
}

/* All that needs the task's memory, and so needs it to be the current one. */
static __always_inline void finish_sample(struct sample *sample, struct sampler_counters *tally,
					  void *context, struct task_struct *task)
{
	walk_user_stack(sample, context, task);
	read_labels(sample);
	record_sample(sample, tally);
}
