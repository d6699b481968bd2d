/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The scan of all tasks. At the start of a span it gives each a clock. At the edge of a slice it
 * ends each one's stretch, so that a wait is split there, and a thread that never wakes is seen.
 *
 * Another task's memory can only be read by a program that may sleep, which the walk is not. So
 * these user stacks are all snapshots. The thread is not stopped: if it has run by the time that
 * the copy is done, the copy is thrown away.
 */
#pragma once

#include "bpf/core/mappings.bpf.h"
#include "bpf/labels/labels.bpf.h"
#include "bpf/sched/wait_sample.bpf.h"

/* Most waiting threads have no more stack than this, and the rest get the largest record. */
#define SMALL_COPY_BLOCKS 4

struct scanned {
	struct task_struct *task;
	struct thread_clock *clock;
	uint64_t mark; /* as the scan left it */
};

static inline bool has_stayed(const struct scanned *thread)
{
	return *(volatile uint64_t *)&thread->clock->mark == thread->mark;
}

/* @blocks must be a constant. */
static __always_inline bool send_copy(struct sample *sample, const struct scanned *thread,
				      uint32_t blocks)
{
	struct snapshot_record *record = reserve_snapshot(sample, blocks);

	if (!record)
		return false;
	record->sleeper = arch_thread_pointer(thread->task);
	for (uint64_t i = 0; i < blocks && i * SNAPSHOT_BLOCK_SIZE < record->size; i++) {
		uint64_t offset = i * SNAPSHOT_BLOCK_SIZE;

		record->unreadable[i] = bpf_copy_from_user_task(
			record->stack + offset, BOUNDED(record->size - offset, SNAPSHOT_BLOCK_SIZE),
			(void *)block_address(record, i), thread->task, 0);
	}
	if (!has_stayed(thread)) {
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
		return false;
	}
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return true;
}

/* Reading a page of a file could wait for ever, so a copy never leaves anonymous memory. */
GLOBAL int bound_copy(struct sample *sample, struct region *copy)
{
	uint64_t found = 0;

	if (!sample || !copy)
		return 0;

	uint64_t sp = sample->state.regs[ABI_SP];

	copy->start = copy->end = copy_start(sample);
	if (sample->is_32_bit || find_vma(sample->subject, sp, &found) != LOOKUP_FOUND)
		return 0;

	struct vm_area_struct *vma = (void *)found;
	uint64_t start = BPF_CORE_READ(vma, vm_start), end = BPF_CORE_READ(vma, vm_end);

	if (BPF_CORE_READ(vma, vm_file))
		return 0;
	copy->start = copy->start > start ? copy->start : start;
	copy->end = stack_end(sample, (struct task_struct *)sample->subject);
	copy->end = copy->end < end ? copy->end : end;
	return 0;
}

static __always_inline bool send_user_stack(struct sample *sample, const struct scanned *thread)
{
	struct region copy = {};

	sample->unknown_file = (struct file_key){};
	sample->state.in_chain = false;
	bound_copy(sample, &copy);
	if (!announce_task(sample))
		return false;
	announce_mappings(sample);

	uint64_t size = copy.end - copy.start;

	draft_snapshot(sample, copy.start, size);
	if (size <= SMALL_COPY_BLOCKS * SNAPSHOT_BLOCK_SIZE)
		return send_copy(sample, thread, SMALL_COPY_BLOCKS);
	if (size <= SNAPSHOT_INNER_SIZE)
		return send_copy(sample, thread, SNAPSHOT_INNER_BLOCKS);
	return send_copy(sample, thread, SNAPSHOT_MAX_BLOCKS);
}

/* Some runs only go on with the sweep of the process's mappings. */
#define MAX_LABEL_RUNS (2 * MAX_LOGGED_READS)

static __always_inline void read_sleepers_labels(struct sample *sample, struct task_struct *task)
{
	struct read_log *log = read_log_of(SLOT_SCAN);

	if (!USABLE(log))
		return;
	identify_publisher(sample, task);
	log->count = 0;
	for (int run = 0; run < MAX_LABEL_RUNS; run++) {
		log->next = log->used = 0;
		log->is_wanted = false;
		if (!read_labels(sample) && !log->is_wanted)
			break;
		if (!log->is_wanted)
			continue;

		struct logged_read *read = &log->reads[BOUNDED(log->count++, MAX_LOGGED_READS - 1)];
		uint8_t *copy = &log->bytes[BOUNDED(log->used, MAX_LOGGED_BYTES)];

		if (is_safe_to_read(sample->subject, read->address) &&
		    !bpf_copy_from_user_task(copy, BOUNDED(read->size, MAX_KEYS_SIZE),
					     user_pointer(read->address), task, 0))
			read->copy = (uint64_t)copy;
	}
}

static __always_inline void record_waiter(struct sample *sample, struct sampler_counters *counters,
					  const struct scanned *thread, struct stretch wait)
{
	struct task_struct *task = thread->task;

	sample->weight = (struct weight){ 1, wait.length, wait.queued };
	if (!begin_wait(sample, counters, wait.state) ||
	    !take_waiting_stack(sample, counters, task))
		return;
	read_sleepers_labels(sample, task);
	if (needs_user_stack(task))
		sample->key.status = load_user_state(sample, task);
	if (sample->key.status == STACK_UNFINISHED && send_user_stack(sample, thread))
		return;

	bool has_stayed_put = has_stayed(thread);

	if (!has_stayed_put)
		sample->key.kernel_stack = sample->key.labels = 0;
	if (has_stayed_put && sample->key.status == STACK_WHOLE)
		count_sample(sample, counters);
	else
		count_without_user_stack(sample, counters);
}

/* Moves the thread's mark up to the edge, unless the thread has got there first. */
static __always_inline struct stretch claim_stretch(struct scanned *thread)
{
	uint64_t mark = thread->clock->mark, edge = wait_span.edge & ~MARK_STATE;
	struct task_struct *task = thread->task;
	enum thread_state rest = BPF_CORE_READ(task, on_cpu) ? THREAD_RUNNING : THREAD_RUNNABLE;

	thread->mark = edge | (mark & MARK_STATE);
	if (mark >= edge ||
	    __sync_val_compare_and_swap(&thread->clock->mark, mark, thread->mark) != mark)
		return (struct stretch){ .state = THREAD_RUNNING };
	return measure(thread->clock, task, mark, edge, rest);
}

/* Returns whether the thread is wanted. */
static __always_inline bool close_slice(struct scanned *thread)
{
	struct thread_clock *clock = thread->clock;
	struct workplace place;

	if (!find_workplace(SLOT_SCAN, &place))
		return false;

	bool wanted = choose_subject(place.sample, thread->task, clock);
	struct stretch stretch = claim_stretch(thread);
	uint64_t length = stretch.length + stretch.queued;
	bool needs_stack = length && length >= config.min_block;

	owe_run(clock, stretch.ran);
	if (!needs_stack) {
		owe(clock, stretch.state, (int64_t)stretch.length);
		owe(clock, THREAD_RUNNABLE, (int64_t)stretch.queued);
	}
	settle_debts(place.sample, place.counters, clock, wanted);
	clock->short_samples = 0;

	/* Last, because it sleeps, and the thread may then end and its clock be reused. */
	if (wanted && needs_stack)
		record_waiter(place.sample, place.counters, thread, stretch);
	return wanted;
}

/* Where an SDK keeps its labels takes user space a while to find, so the first scan asks. */
static __always_inline void meet_publisher(const struct scanned *thread)
{
	struct workplace place;

	if (!config.read_labels || !find_workplace(SLOT_SCAN, &place) ||
	    !choose_subject(place.sample, thread->task, thread->clock))
		return;
	place.sample->generation = generation;
	read_sleepers_labels(place.sample, thread->task);
}

/* Writes a byte for each thread that is wanted, by which the reader sets the pace. */
SEC("iter.s/task")
int stacktap_scan(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task || task->__state & TASK_DEAD)
		return 0;

	enum thread_state state =
		BPF_CORE_READ(task, on_cpu) ? THREAD_RUNNING : waiting_state(task);
	struct scanned thread = { task, clock_of(task, state), 0 };
	char byte = 0;

	/* If it has made its last switch in the meantime, nobody else would drop the new clock. */
	if (BPF_CORE_READ(task, __state) & TASK_DEAD && !BPF_CORE_READ(task, on_cpu))
		drop_clock(task);
	else if (thread.clock && !wait_span.edge)
		meet_publisher(&thread);
	else if (thread.clock && close_slice(&thread))
		bpf_seq_write(context->meta->seq, &byte, sizeof(byte));
	return 0;
}
