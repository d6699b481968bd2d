/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Go's runtime samples its own allocations, and counts them in a list of buckets, one for each
 * stack and size. These programs send a listing of those buckets: a scan of all tasks does at each
 * cut, and a tracepoint does when a process ends.
 *
 * A listing can be larger than the ring. The scan then leaves a cursor, and asks to be run again.
 */
#pragma once

#include "bpf/core/vma.bpf.h"
#include "bpf/heap/live.bpf.h"
#include "bpf/sched/wait_sample.bpf.h"

/* The tracepoint runs with interrupts off, so it gives up sooner. A bucket takes about 1 us. */
#define MAX_SCANNED_BUCKETS 262144
#define MAX_BUCKETS_AT_EXIT 16384

#define SIGKILL 9

/* The scan of a process that has ended. */
#define NO_MORE_SCANS UINT64_MAX

struct go_cursor {
	uint64_t scan; /* that it belongs to */
	uint64_t next; /* the bucket to go on with */
	uint32_t index, is_done;
};

DEFINE_MAP(go_files, LRU_HASH, struct go_file_key, struct go_heap, 1024, 0);
DEFINE_MAP(go_cursors, LRU_HASH, uint64_t, struct go_cursor, 4096, 0);

/* The loader counts the first up for each scan. It runs that again while the second comes true. */
volatile uint64_t go_scan;
volatile bool go_scan_is_unfinished;

volatile bool lists_at_exit;

struct go_listing_state {
	struct sample *sample;
	struct task_struct *task; /* NULL for the current one */
	uint64_t owner, next;
	uint64_t listing; /* an enum go_listing */
};

static __always_inline struct go_bucket_record *record_in(struct sample *sample)
{
	return (void *)&sample->stack;
}

static __always_inline bool read_go(struct task_struct *task, uint64_t subject, void *to,
				    uint32_t size, uint64_t address, bool may_sleep)
{
	if (!may_sleep)
		return !read_user(to, size, address);
	return is_safe_to_read(subject, address) && is_safe_to_read(subject, address + size - 1) &&
	       !bpf_copy_from_user_task(to, size, user_pointer(address), task, 0);
}

static __always_inline bool send_listed(const struct go_listing_state *state, uint64_t size,
					uint64_t wakeup)
{
	struct go_bucket_record *record = record_in(state->sample);

	record->header =
		(struct record_header){ RECORD_GO_BUCKET, state->sample->generation, state->owner };
	return !bpf_ringbuf_output(&ring, record, size, wakeup);
}

/* Returns 1 to stop. The listing then goes on only if it was the ring that had no room. */
static __always_inline long list_bucket(struct go_listing_state *state, bool may_sleep)
{
	struct go_bucket_record *record = record_in(state->sample);
	uint64_t subject = state->sample->subject;

	if (ring_used() > config.ring_size / 2 + (may_sleep ? 0 : config.ring_size / 4))
		return 1;
	state->listing = state->next ? GO_LISTING_IS_CUT : GO_LISTING_IS_WHOLE;
	if (!state->next || record->index == MAX_SCANNED_BUCKETS ||
	    !read_go(state->task, subject, &record->bucket, sizeof(record->bucket), state->next,
		     may_sleep) ||
	    record->bucket.depth > GO_MAX_DEPTH)
		return 1;

	uint64_t size = BOUNDED((record->bucket.depth + GO_CYCLES * (uint64_t)record->cycle_words) *
					sizeof(uint64_t),
				sizeof(record->words));

	record->address = state->next;
	if (!read_go(state->task, subject, record->words, size,
		     state->next + sizeof(record->bucket), may_sleep))
		return 1;
	state->listing = GO_LISTING_GOES_ON;
	if (!send_listed(state, __builtin_offsetof(struct go_bucket_record, words) + size,
			 BPF_RB_NO_WAKEUP))
		return 1;
	record->index++;
	state->next = record->bucket.next;
	return 0;
}

static long list_in_scan(uint32_t index, struct go_listing_state *state)
{
	(void)index;
	return list_bucket(state, true);
}

static long list_at_exit(uint32_t index, struct go_listing_state *state)
{
	(void)index;
	return list_bucket(state, false);
}

static __always_inline bool end_listing(const struct go_listing_state *state)
{
	struct go_bucket_record *record = record_in(state->sample);

	record->address = 0;
	record->listing = state->listing ?: GO_LISTING_IS_CUT;
	return send_listed(state, __builtin_offsetof(struct go_bucket_record, words),
			   BPF_RB_FORCE_WAKEUP);
}

/* If @address is a task of a Go program, this sets @heap to the addresses in that process. */
GLOBAL int find_go_heap(uint64_t address, struct go_heap *heap)
{
	struct mm_struct *mm = BPF_CORE_READ((struct task_struct *)address, mm);
	struct inode *inode = BPF_CORE_READ(mm, exe_file, f_inode);
	struct go_file_key key = { BPF_CORE_READ(inode, i_size), change_time(inode) };
	const struct go_heap *found = bpf_map_lookup_elem(&go_files, &key);
	uint64_t start = BPF_CORE_READ(mm, start_code);

	if (!found || !heap || !start)
		return false;
	*heap = (struct go_heap){ start + found->buckets, start + found->rate, start + found->root,
				  found->cycle_words };
	return true;
}

/* For a sample that has its subject. Returns false if the ring has no room. */
GLOBAL int begin_listing(struct sample *sample, const struct go_heap *heap, uint32_t index)
{
	if (!sample || !heap)
		return false;

	struct go_bucket_record *record = record_in(sample);

	sample->generation = generation;
	sample->key = (struct sample_key){ .task = task_id(sample) };
	record->task = sample->key.task;
	record->time = bpf_ktime_get_ns();
	record->root = heap->root;
	record->index = index;
	record->cycle_words = heap->cycle_words;
	record->listing = GO_LISTING_GOES_ON;
	record->is_exit = sample->slot == SLOT_GO_EXIT;
	return announce_task(sample);
}

static __always_inline struct go_cursor *cursor_of(uint64_t owner)
{
	bpf_map_update_elem(&go_cursors, &owner, &(struct go_cursor){}, BPF_NOEXIST);
	return bpf_map_lookup_elem(&go_cursors, &owner);
}

/* Returns false if the process needs another run. */
static __always_inline bool scan_buckets(struct go_listing_state *state, const struct go_heap *heap)
{
	struct go_cursor *cursor = cursor_of(state->owner);
	struct go_bucket_record *record = record_in(state->sample);
	uint64_t subject = state->sample->subject, scan = cursor ? cursor->scan : NO_MORE_SCANS;

	if (!cursor || scan == NO_MORE_SCANS || (scan == go_scan && cursor->is_done))
		return true;
	if (scan != go_scan) {
		if (!read_go(state->task, subject, &cursor->next, sizeof(cursor->next),
			     heap->buckets, true))
			return false;
		cursor->index = 0;
		cursor->is_done = false;
		__sync_val_compare_and_swap(&cursor->scan, scan, go_scan);
	}
	if (!begin_listing(state->sample, heap, cursor->index) ||
	    !read_go(state->task, subject, &record->rate, sizeof(record->rate), heap->rate, true))
		return false;
	state->next = cursor->next;
	loop_if_supported(MAX_SCANNED_BUCKETS + 1, list_in_scan, state);
	cursor->next = state->next;
	cursor->index = record->index;

	/* A read can fail only because the process's mappings were changing, so it is tried again.
	 */
	cursor->is_done = state->listing == GO_LISTING_IS_WHOLE && end_listing(state);
	return cursor->is_done;
}

/* Writes the owner of every task, by which the loader knows whose blocks are no longer in use. */
SEC("iter.s/task")
int stacktap_owners(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct workplace place;
	struct go_heap heap = {};

	if (!task || !task->mm)
		return 0;

	struct go_listing_state state = { .task = task, .owner = owner_of(task) };

	bpf_seq_write(context->meta->seq, &state.owner, sizeof(state.owner));
	if (!find_go_heap(address_of(task), &heap) || !find_workplace(SLOT_GO_SCAN, &place) ||
	    !choose_subject(place.sample, task, NULL))
		return 0;
	state.sample = place.sample;
	if (!scan_buckets(&state, &heap))
		go_scan_is_unfinished = true;
	return 0;
}

/*
 * However a process ends, the kernel ends its other threads with SIGKILL, and a Go program always
 * has some. The first of them to get here still has the process's memory.
 */
SEC("tp_btf/signal_deliver")
int stacktap_go_exit(uint64_t *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct workplace place;
	struct go_heap heap = {};

	if ((int)arguments[0] != SIGKILL || !lists_at_exit ||
	    !find_go_heap(bpf_get_current_task(), &heap) || !find_workplace(SLOT_GO_EXIT, &place) ||
	    !choose_subject(place.sample, task, NULL))
		return 0;

	struct go_listing_state state = { place.sample, .owner = owner_of(task) };
	struct go_cursor *cursor = cursor_of(state.owner);
	struct go_bucket_record *record = record_in(place.sample);

	if (!cursor || __sync_lock_test_and_set(&cursor->scan, NO_MORE_SCANS) == NO_MORE_SCANS ||
	    !begin_listing(place.sample, &heap, 0))
		return 0;
	if (!read_user(&record->rate, sizeof(record->rate), heap.rate) &&
	    !read_user(&state.next, sizeof(state.next), heap.buckets))
		loop_if_supported(MAX_BUCKETS_AT_EXIT, list_at_exit, &state);
	end_listing(&state);
	return 0;
}
