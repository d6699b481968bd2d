/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The tracer's maps, and booking calls and time in them. What finds no room is booked as lost. */
#pragma once

#include "bpf/lib/common.bpf.h"
#include "bpf/shared/trace.h"

const volatile struct trace_config config;
volatile struct trace_switches switches;

/* This needs the config. */
#include "bpf/lib/task_paths.bpf.h"

DEFINE_MAP(probes, ARRAY, uint32_t, struct trace_probe, SIZED_BY_LOADER, 0);
DEFINE_MAP(functions, ARRAY, uint32_t, struct function_counters, SIZED_BY_LOADER, 0);
DEFINE_MAP(chains, HASH, uint64_t, struct chain_link, SIZED_BY_LOADER, 0);
DEFINE_MAP(counts, HASH, struct trace_key, struct trace_count, SIZED_BY_LOADER, 0);

/* By the address of the task, which unlike its number stays the same through exec. */
DEFINE_MAP(threads, HASH, uint64_t, struct trace_thread, TRACE_MAX_THREADS, 0);

/*
 * Where a task builds its paths before it sends them. These programs can be preempted, so the
 * room cannot be a CPU's. A task that finds none tries again at its next call.
 */
#define MAX_DRAFTS 256
DEFINE_MAP(drafts, HASH, uint64_t, struct task_record, MAX_DRAFTS, 0);

/* The ids of paths that have been sent. One that gets overwritten is just sent again. */
#define SENT_SLOTS 16384
DEFINE_MAP(sent, ARRAY, uint32_t, uint64_t, SENT_SLOTS, 0);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, TRACE_RING_SIZE);
} ring SEC(".maps");

/* Too large for the BPF stack. */
struct task_record blank_paths;

/* It has no bool, since old verifiers refuse a struct with padding on the stack. */
struct clock_reading {
	uint64_t time;
	uint64_t clock_runs;
};

static inline struct clock_reading read_clock(void)
{
	uint64_t clock = switches.clock;

	if (clock & TRACE_CLOCK_RUNS)
		return (struct clock_reading){ bpf_ktime_get_ns() - (clock >> 1), true };
	return (struct clock_reading){ clock >> 1, false };
}

/* The chain that is @caller's with @function at its end, or CHAIN_LOST. */
GLOBAL uint64_t extend_chain(uint64_t caller, uint32_t function)
{
	struct chain_link link = { caller, function };
	uint64_t id = hash_word(hash_word(config.started, caller), function) | 1ULL << 63;

	if (caller == CHAIN_LOST)
		return CHAIN_LOST;
	if (bpf_map_lookup_elem(&chains, &id))
		return id;

	/* This also fails if another thread has just done the same. */
	bpf_map_update_elem(&chains, &id, &link, BPF_NOEXIST);
	return bpf_map_lookup_elem(&chains, &id) ? id : CHAIN_LOST;
}

/* Only the record's id and paths are filled in. */
static __always_inline bool send_paths(uint64_t task, uint64_t id)
{
	bpf_map_update_elem(&drafts, &task, &blank_paths, BPF_NOEXIST);

	struct task_record *record = bpf_map_lookup_elem(&drafts, &task);

	if (!record)
		return false;
	record->header.id = id;
	name_paths(record, (void *)task);

	uint64_t size = __builtin_offsetof(struct task_record, names) +
			BOUNDED(record->names_size, sizeof(record->names));
	bool is_sent = !bpf_ringbuf_output(&ring, record, size, 0);

	bpf_map_delete_elem(&drafts, &task);
	return is_sent;
}

/* Keeps the paths of @thread, whose task is at @address, up to date with its cgroup. */
GLOBAL int book_paths(struct trace_thread *thread, uint64_t address)
{
	struct task_struct *task = (void *)address;
	uint64_t cgroup = deepest_cgroup_id(address);

	if (!thread || thread->cgroup == cgroup)
		return 0;

	struct file *exe = BPF_CORE_READ(task, mm, exe_file);

	/* The name's hash covers its folder too. */
	uint64_t id =
		hash_word(hash_word(0, cgroup), BPF_CORE_READ(exe, f_path.dentry, d_name.hash_len));

	id = hash_word(id, BPF_CORE_READ(exe, f_inode, i_ino));
	id = hash_word(id, (uint64_t)BPF_CORE_READ(exe, f_path.mnt));
	id = hash_word(id, (uint64_t)BPF_CORE_READ(task, fs, root.dentry));

	uint32_t index = id % SENT_SLOTS;
	uint64_t *slot = bpf_map_lookup_elem(&sent, &index);

	thread->task.paths = id;
	thread->cgroup = 0;
	if (slot && (*slot == id || send_paths(address, id))) {
		*slot = id;
		thread->cgroup = cgroup;
	}
	return 0;
}

static inline void book_lost(uint32_t function, uint64_t calls, uint64_t time)
{
	struct function_counters *counters = bpf_map_lookup_elem(&functions, &function);

	if (!counters)
		return;
	__sync_fetch_and_add(&counters->lost.calls, calls);

	/* Adding a constant 0 compiles to an atomic OR, which arm64 lacks before Linux 5.18. */
	if (time)
		__sync_fetch_and_add(&counters->lost.self_time, time);
}

/* A key is one thread's, so nobody else writes to its count. */
GLOBAL int book(struct trace_task *task, uint64_t chain, uint32_t function, uint64_t calls,
		uint64_t time)
{
	if (!task)
		return 0;

	struct trace_key key = { *task, chain, switches.era };
	struct trace_count *count = bpf_map_lookup_elem(&counts, &key);
	struct trace_count first = { calls, time };

	if (count) {
		count->calls += calls;
		count->self_time += time;
	} else if (chain == CHAIN_LOST || bpf_map_update_elem(&counts, &key, &first, BPF_NOEXIST)) {
		book_lost(function, calls, time);
	}
	return 0;
}

GLOBAL int book_length(uint32_t function, uint64_t length)
{
	struct function_counters *counters = bpf_map_lookup_elem(&functions, &function);
	uint64_t bucket = 0;

	if (!counters)
		return 0;
	for (uint64_t step = 32; step; step /= 2)
		if (length >> (bucket + step))
			bucket += step;
	__sync_fetch_and_add(&counters->elapsed, length);
	__sync_fetch_and_add(&counters->buckets[BOUNDED(bucket, TRACE_BUCKETS - 1)], 1);
	return 0;
}

static inline void book_cut_short(uint32_t function)
{
	struct function_counters *counters = bpf_map_lookup_elem(&functions, &function);

	if (counters && switches.counting)
		__sync_fetch_and_add(&counters->cut_short, 1);
}
