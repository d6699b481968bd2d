/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The course of a sample, whatever set it off. Once begun, it ends in exactly one place: a counts
 * map, a snapshot in the ring, or a counter of losses.
 *
 * The ring and the counts maps each keep a reserve. Once all else is used, a sample drops a stack
 * that is new, and is counted under its process alone. That way every process keeps its total,
 * however many threads it has. Once half of a reserve is used too, further processes of one program
 * share a count.
 */
#pragma once

#include "bpf/core/filter.bpf.h"
#include "bpf/core/snapshot.bpf.h"

/* Shared between CPUs, so touched only under --max-samples. */
uint64_t tickets;

/* In the even and the odd counts map. The loader clears each when it has drained that map. */
uint64_t keys_held[2];

enum counting {
	COUNTED,
	RING_IS_FULL,
	MAP_IS_FULL,
};

struct workplace {
	struct sample *sample;
	struct sampler_counters *counters;
};

static __always_inline bool find_workplace(uint32_t slot, struct workplace *place)
{
	place->sample = bpf_map_lookup_elem(&scratch, &slot);
	if (!place->sample)
		return false;
	place->sample->slot = slot;
	place->counters = bpf_map_lookup_elem(&sample_counters, &slot);
	return place->counters;
}

/* For a sample that has its identity and its weight. Returns false if it is past --max-samples. */
static inline bool begin_sample(struct sample *sample, struct sampler_counters *counters)
{
	if (config.max_samples) {
		uint64_t before = __sync_fetch_and_add(&tickets, sample->weight.count);

		if (before >= config.max_samples)
			return false;
		if (sample->weight.count > config.max_samples - before)
			sample->weight.count = config.max_samples - before;
	}
	counters->taken += sample->weight.count;
	sample->generation = generation;
	sample->key = (struct sample_key){ .task = task_id(sample) };
	sample->key.time = config.keep_time ? bpf_ktime_get_ns() : 0;
	return true;
}

static __always_inline void lose_sample(const struct sample *sample,
					struct sampler_counters *counters, uint64_t *cause)
{
	*cause += sample->weight.count;
	counters->lost_time += sample->weight.time + sample->weight.queued;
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

/* The last eighth of a counts map is its reserve. */
static inline bool is_in_map_reserve(const struct sample *sample, uint64_t keys)
{
	return keys >= config.map_entries - reserved_from(sample, config.map_entries / 8);
}

static __always_inline void *counts_of(const struct sample *sample)
{
	return sample->generation % 2 ? (void *)&odd_counts : (void *)&even_counts;
}

/* These two copy the key, because older verifiers take none from a global function's argument. */
GLOBAL int add_to_count(struct sample *sample)
{
	if (!sample)
		return false;

	struct sample_key key = sample->key;
	struct weight *sum = bpf_map_lookup_elem(counts_of(sample), &key);

	if (!sum)
		return false;

	/* A thread runs on one CPU at a time, so only a scan or a wider scope can race here. */
	if (config.mode == MODE_CPU && key.scope == SCOPE_THREAD) {
		sum->count += sample->weight.count;
		return true;
	}
	__sync_fetch_and_add(&sum->count, sample->weight.count);
	__sync_fetch_and_add(&sum->time, sample->weight.time);
	__sync_fetch_and_add(&sum->queued, sample->weight.queued);
	return true;
}

GLOBAL int insert_count(struct sample *sample)
{
	if (!sample)
		return false;

	struct sample_key key = sample->key;
	struct weight weight = sample->weight;

	return !bpf_map_update_elem(counts_of(sample), &key, &weight, BPF_NOEXIST);
}

/* Returns an enum counting. */
GLOBAL int try_counting(struct sample *sample, struct sampler_counters *counters)
{
	if (!sample || !counters)
		return COUNTED;
	if (!add_to_count(sample)) {
		uint64_t *keys = &keys_held[sample->generation % 2];

		if (is_in_map_reserve(sample, *keys))
			return MAP_IS_FULL;
		if (!announce_task(sample) ||
		    !announce_stack(sample, sample->key.user_stack, sample->words))
			return RING_IS_FULL;
		if (insert_count(sample)) {
			counters->keys++;
			__sync_fetch_and_add(keys, 1);
		} else if (!add_to_count(sample)) { /* another CPU may have just inserted it */
			return MAP_IS_FULL;
		}
	}
	counters->counted[BOUNDED(sample->key.status, STACK_DROPPED)] += sample->weight.count;
	return COUNTED;
}

/* Gives the sample a key with no stack. The record of its task will stand for the whole @scope. */
GLOBAL int widen_key(struct sample *sample, uint32_t scope)
{
	if (sample)
		sample->key = (struct sample_key){ .task = scope_id(sample, scope),
						   .status = STACK_DROPPED,
						   .state = sample->key.state,
						   .scope = scope };
	return 0;
}

static __always_inline void
count_without_stack(struct sample *sample, struct sampler_counters *counters, enum counting cause)
{
	for (uint32_t scope = SCOPE_PROCESS;
	     config.has_reserves && cause != COUNTED && scope <= SCOPE_PROGRAM; scope++) {
		widen_key(sample, scope);
		cause = try_counting(sample, counters);
	}
	if (cause == RING_IS_FULL)
		lose_sample(sample, counters, &counters->lost_ring_full);
	else if (cause == MAP_IS_FULL)
		lose_sample(sample, counters, &counters->lost_map_full);
}

static __always_inline void count_sample(struct sample *sample, struct sampler_counters *counters)
{
	enum counting result = try_counting(sample, counters);

	if (result != COUNTED)
		count_without_stack(sample, counters, result);
}

/* The @size bytes in sample->stack. If the ring is full, it ends the sample and returns false. */
static inline bool announce_kernel_stack(struct sample *sample, struct sampler_counters *counters,
					 long size)
{
	uint32_t depth = size > 0 ? size / sizeof(uint64_t) : 0;

	sample->key.kernel_stack = kernel_stack_id(sample, depth);
	if (announce_stack(sample, sample->key.kernel_stack, depth))
		return true;
	count_without_stack(sample, counters, RING_IS_FULL);
	return false;
}

/* @is_allowed is what may_snapshot() has said. */
GLOBAL int record_sample(struct sample *sample, struct sampler_counters *counters, int is_allowed)
{
	if (!sample || !counters)
		return 0;
	if (sample->key.status == STACK_UNFINISHED) {
		uint64_t time = sample->key.time;

		/* The rest of the stack is not in the key, so only a time makes key_id() unique. */
		if (config.mode == MODE_HEAP || config.has_wakers)
			sample->key.time = bpf_ktime_get_ns();
		if (is_allowed && announce_task(sample) &&
		    announce_stack(sample, sample->key.user_stack, sample->words) &&
		    send_snapshot(sample))
			return 0;
		sample->key.time = time;
		counters->snapshots_refused += sample->weight.count;
		sample->key.status = STACK_INCOMPLETE;
		if (sample->unfinished_frame && !sample->state.is_in_doubt)
			push_frame(sample, sample->unfinished_frame);
	}
	count_sample(sample, counters);
	return 0;
}
