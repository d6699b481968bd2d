/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The program on all the uprobes of --mode heap. An allocation is a sample whose count is the
 * objects that it stands for, and whose time is their bytes.
 */
#pragma once

#include "bpf/heap/hit.bpf.h"
#include "bpf/sample/finish.bpf.h"

/* Returns PROBE_SLOTS if preempted tasks have them all. */
static __always_inline uint32_t claim_slot(void)
{
	uint64_t task = bpf_get_current_task();

	for (uint32_t slot = 0; slot < PROBE_SLOTS; slot++) {
		struct sample *sample = bpf_map_lookup_elem(&scratch, &(uint32_t){ slot });

		if (sample && !__sync_val_compare_and_swap(&sample->claimant, 0, task))
			return slot;
	}
	return PROBE_SLOTS;
}

static inline uint64_t limit_size(uint64_t size)
{
	return size < MAX_ALLOCATION ? size : MAX_ALLOCATION;
}

GLOBAL int is_allocator_wanted(void)
{
	struct task_identity identity;

	return samples_allocations && is_current_wanted(&identity);
}

/* Returns the slot in which it has begun a sample, or PROBE_SLOTS. */
GLOBAL uint32_t begin_allocation(struct heap_thread *thread, struct allocation *allocation,
				 uint32_t source)
{
	if (!thread || !allocation || !allocation->bytes)
		return PROBE_SLOTS;

	uint64_t bytes = limit_size(allocation->bytes) + thread->owed;
	uint64_t size = limit_size(allocation->size) ?: 1;
	uint32_t slot = claim_slot();
	struct workplace place;

	/* The thread's next sample then stands for this one too. */
	thread->owed = slot == PROBE_SLOTS ? bytes : 0;
	if (slot == PROBE_SLOTS || !find_workplace(slot, &place))
		return PROBE_SLOTS;

	struct sample *sample = place.sample;

	sample->allocation =
		(struct allocation){ allocation->address, size, bytes, allocation->type };
	sample->subject = bpf_get_current_task();
	sample->weight.count = bytes / size + (round_by_chance(bytes % size, size) != 0) ?: 1;
	sample->weight.time = bytes;
	identify_task(sample, bpf_get_current_task_btf());
	begin_sample(sample, place.counters);
	sample->key.state = source;
	sample->key.extra = allocation->type;
	return slot;
}

/* Returns as begin_allocation() does. */
GLOBAL uint32_t on_hit(uint64_t regs, uint64_t cookie)
{
	struct hit hit = { .regs = regs };
	struct allocation allocation = {};

	if (!decode_hit(&hit, cookie))
		return PROBE_SLOTS;
	if (hit.kind == PROBE_SAMPLED_FREE) {
		forget_block(hit.arguments[0]);
		return PROBE_SLOTS;
	}

	struct heap_thread *thread = this_heap_thread();
	uint32_t source = follow_hit(thread, &hit, &allocation);

	if (!source || !is_allocator_wanted())
		return PROBE_SLOTS;

	/* The block that had this address was freed in a way that no probe sees. */
	forget_block(allocation.address);

	uint32_t slot = begin_allocation(thread, &allocation, source);
	struct sample *sample = bpf_map_lookup_elem(&scratch, &(uint32_t){ slot });

	if (sample && slot != PROBE_SLOTS)
		sample->began = hit.now;
	return slot;
}

GLOBAL int end_allocation(struct sample *sample)
{
	struct heap_thread *thread = this_heap_thread();

	if (!sample)
		return 0;
	keep_block(sample);

	/* A type is named as a frame is, and only once its process is known. */
	if (sample->allocation.type) {
		sample->process_state = PROCESS_NOT_ASKED;
		look_up_process(sample);
		if (sample->runtime)
			announce_frame(sample, sample->allocation.type & FRAME_MAX_POSITION,
				       POSITION_OF_TYPE);
	}

	/* A walk that was preempted has not cost that long. */
	uint64_t now = bpf_ktime_get_ns();

	if (thread && sample->key.state == HEAP_UPROBES)
		charge(thread, now, BOUNDED(now - sample->began, MAX_HIT_COST));
	barrier();
	sample->claimant = 0;
	return 0;
}

SEC("uprobe")
int stacktap_allocation(struct cpu_regs *regs)
{
	/* If the task has a slot, a runtime's program is handing its sample back. */
	uint32_t slot = claimed_slot();
	struct workplace place;

	if (slot == PROBE_SLOTS && HAS_HELPER(get_attach_cookie))
		slot = on_hit(address_of(regs), bpf_get_attach_cookie(regs));
	if (slot >= PROBE_SLOTS || !find_workplace(slot, &place))
		return 0;
	finish_sample(place.sample, place.counters, regs, &probe_programs);
	end_allocation(place.sample);
	return 0;
}
