/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Handing an unfinished walk to user space, with a copy of the rest of the stack. */
#pragma once

#include "bpf/core/rate.bpf.h"
#include "bpf/core/walk_start.bpf.h"

/* A large program meets some hundreds of new chunks in its first second. */
#define SNAPSHOT_BURST 1024

/* In an epilogue, the rules still point at slots that have just been popped. */
#define RED_ZONE 128

/* For a stack whose end is not known. */
#define BLIND_COPY_SIZE (8 * SNAPSHOT_BLOCK_SIZE)
#define MAX_COPY_SIZE	(SNAPSHOT_MAX_BLOCKS * SNAPSHOT_BLOCK_SIZE)

/*
 * Keeps snapshots to their rate, and a quarter of the ring free for what the counts need. Waits get
 * half of it, since thousands of threads can each need a record at once.
 */
static inline bool may_snapshot(struct sample *sample)
{
	uint64_t now = bpf_ktime_get_ns();
	uint32_t reserve = config.ring_size / (mode_has_waits(config.mode) ? 2 : 4);

	if (sample->snapshots_paid_until < now)
		sample->snapshots_paid_until = now;
	return sample->snapshots_paid_until - now <= SNAPSHOT_BURST * config.snapshot_interval &&
	       ring_used() <= config.ring_size - reserve;
}

/* Spilled registers lie in frames that the walk has left, and that the copy will not hold. */
GLOBAL int load_spilled(struct sample *sample, uint32_t reg)
{
	uint64_t value;

	if (!sample || !(sample->state.spilled >> reg & 1))
		return 0;
	if (!unwind_register(&sample->state, sample, reg, &value))
		sample->state.known &= ~(1U << reg);
	sample->state.regs[reg % ABI_REGS] = value;
	sample->state.spilled &= ~(1U << reg);
	return 0;
}

static inline uint64_t copy_start(const struct sample *sample)
{
	return (sample->state.regs[ABI_SP] - RED_ZONE) & -SNAPSHOT_BLOCK_SIZE;
}

/*
 * Where a copy of the stack is to end. A thread's own stack ends where the C library has put the
 * thread pointer. Any other, such as a fiber's, may be a small part of a heap.
 */
static inline uint64_t stack_end(const struct sample *sample, struct task_struct *task)
{
	const struct unwind_state *state = &sample->state;
	uint64_t sp = state->regs[ABI_SP], found = 0;

	if (state->stack_top - sp <= SNAPSHOT_INNER_SIZE)
		return state->stack_top;
	if (sp > state->stack_top && sp < state->environment_end)
		return sp;
	if (find_vma(sample->subject, sp, &found) != LOOKUP_FOUND)
		return sp + BLIND_COPY_SIZE;

	struct vm_area_struct *vma = (void *)found;
	uint64_t room = BPF_CORE_READ(vma, vm_end) - sp, thread = arch_thread_pointer(task);
	uint64_t inner = SNAPSHOT_INNER_SIZE - (sp - copy_start(sample));

	if (state->stack_top - sp < room)
		return state->stack_top;
	if (room <= inner)
		return sp + room;
	return thread - sp < room ? thread : sp + inner;
}

/* The bytes of a stack of @size that there is no room for. */
static inline uint64_t bytes_to_skip(uint64_t size)
{
	if (size <= MAX_COPY_SIZE)
		return 0;
	return (size - MAX_COPY_SIZE + SNAPSHOT_BLOCK_SIZE - 1) & -SNAPSHOT_BLOCK_SIZE;
}

static __always_inline uint64_t block_address(const struct snapshot_record *record, uint64_t index)
{
	return record->address + index * SNAPSHOT_BLOCK_SIZE +
	       (index < SNAPSHOT_INNER_BLOCKS ? 0 : record->skipped);
}

static __always_inline void copy_stack(struct snapshot_record *record, uint32_t blocks)
{
#pragma nounroll
	for (uint64_t i = 0; i < blocks && i * SNAPSHOT_BLOCK_SIZE < record->size; i++) {
		uint64_t offset = i * SNAPSHOT_BLOCK_SIZE;

		record->unreadable[i] = read_user(
			record->stack + offset, BOUNDED(record->size - offset, SNAPSHOT_BLOCK_SIZE),
			block_address(record, i));
	}
}

/* Fills in all of a record but its stack. The code for each size then has only to copy that. */
GLOBAL int draft_snapshot(struct sample *sample, uint64_t address, uint64_t size)
{
	if (!sample)
		return 0;

	struct snapshot_record *record = (void *)sample->snapshot_draft;

	record->header = (struct record_header){ RECORD_SNAPSHOT, sample->generation, 0 };
	record->key = sample->key;
	record->weight = sample->weight;
	record->time = bpf_ktime_get_ns();
	record->pid = sample->task.identity.pid;
	record->tid = sample->task.identity.tid;
	record->unknown_file = sample->unknown_file;
	record->sleeper = 0;
	record->is_32_bit = sample->is_32_bit;
	record->lacks_mappings = sample->lacks_mappings;
	record->address = address;
	record->skipped = bytes_to_skip(size);
	record->size = size - record->skipped;
	bpf_probe_read_kernel(&record->state, sizeof(record->state), &sample->state);
	return 0;
}

/* @blocks must be a constant, as the size of a reservation must. */
static __always_inline struct snapshot_record *reserve_snapshot(const struct sample *sample,
								uint32_t blocks)
{
	struct snapshot_record *record =
		bpf_ringbuf_reserve(&ring, sizeof(*record) + blocks * SNAPSHOT_BLOCK_SIZE, 0);

	if (record)
		bpf_probe_read_kernel(record, sizeof(*record), sample->snapshot_draft);
	return record;
}

static __always_inline bool send_blocks(struct sample *sample, uint32_t blocks)
{
	struct snapshot_record *record = reserve_snapshot(sample, blocks);

	if (!record)
		return false;
	if (blocks == 1)
		record->unreadable[0] =
			bpf_probe_read_kernel(record->stack, sizeof(sample->chain), sample->chain);
	else if (!config.frame_pointers_only)
		copy_stack(record, blocks);
	bpf_ringbuf_submit(record, snapshot_wakeup(sample));
	return true;
}

GLOBAL int send_snapshot(struct sample *sample)
{
	if (!sample)
		return false;
	sample->snapshots_paid_until += config.snapshot_interval;
	if (sample->state.in_chain) {
		draft_snapshot(sample, 0, sample->state.stack_top);
		return send_blocks(sample, 1);
	}

	/* Only generated code needs this, so a leaf that is known to be in a file is left out. */
	if (!sample->depth && !sample->unknown_file.inode &&
	    (!sample->unfinished_frame || sample->unfinished_frame & FRAME_ANONYMOUS))
		inspect_leaf(sample);

#pragma nounroll
	for (uint32_t reg = 0; reg < ABI_REGS; reg++)
		load_spilled(sample, reg);

	uint64_t address = copy_start(sample);
	uint64_t size = stack_end(sample, bpf_get_current_task_btf()) - address;

	draft_snapshot(sample, address, size);
	if (size <= 2 * SNAPSHOT_BLOCK_SIZE)
		return send_blocks(sample, 2);
	if (size <= 8 * SNAPSHOT_BLOCK_SIZE)
		return send_blocks(sample, 8);
	if (size <= 16 * SNAPSHOT_BLOCK_SIZE)
		return send_blocks(sample, 16);
	if (size <= SNAPSHOT_INNER_SIZE)
		return send_blocks(sample, SNAPSHOT_INNER_BLOCKS);
	return send_blocks(sample, SNAPSHOT_MAX_BLOCKS);
}
