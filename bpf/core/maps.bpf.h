/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The BPF program's state. The loader sets the size of every map that gives none here. */
#pragma once

#include "bpf/lib/common.bpf.h"
#include "bpf/shared/heap_records.h"
#include "bpf/shared/runtime_records.h"

/* In a section of its own, and so in a map of its own, which the runtimes' programs share. */
const volatile struct sampler_config config SEC(".rodata.config");

/* A run of addresses that hold code. */
struct region {
	uint64_t start, end;
	uint64_t first_frame;
};

/* Enough for all that one stack passes through, also if a JIT keeps its code in several. */
#define CACHED_REGIONS 8

/* What a thread's walks have found out about its mappings. */
struct code_map {
	uint64_t stamp; /* while it stays the same, the rest holds for the next sample too */
	struct region regions[CACHED_REGIONS];
	uint32_t regions_found;
	uint32_t interpreter;	   /* the id of one that a walk has passed through, or 0 */
	uint64_t interpreter_loop; /* and the address of its loop */
};

/* For threads that take turns on a CPU. */
#define CACHED_THREADS 8

/* Calls recur, where a leaf can be at any instruction. Apart, leaves cannot push the calls out. */
#define CACHED_CALLS  384
#define CACHED_LEAVES 32

/* The stack is read in blocks of this many words, since a read costs far more than its bytes. */
#define WINDOW_WORDS 32

/* Many frames of one stack lead to the same objects, such as their script's. */
#define CACHED_WORDS 64

struct cached_word {
	uint64_t address, value;
};

struct cached_rule {
	uint64_t frame;
	struct unwind_rule rule;
};

/* These outlast a sample. File ids are never reused, so no cached rule goes stale. */
struct walk_cache {
	struct code_map shelved[CACHED_THREADS];
	struct cached_rule rules[CACHED_CALLS + CACHED_LEAVES];
};

/* A leaf of a maple tree holds up to this many mappings. */
#define LEAF_SLOTS 16

/* A sweep that sends a process's mappings; see mappings.bpf.h. */
struct listing {
	uint64_t process, stamp, last_stamp;
	uint64_t from, sent;
};

/* Whose turn it is with a sample; see bpf/sample/finish.bpf.h. */
enum stage {
	STAGE_SAMPLER,
	STAGE_STEPPER,
	STAGE_INTERPRETER,
};

/* Whether user space has told the kernel about the sample's process. */
enum process_state {
	PROCESS_NOT_ASKED,
	PROCESS_UNKNOWN,
	PROCESS_KNOWN,
};

/* Everything about the sample in hand. It is too large for the BPF stack. */
struct sample {
	uint64_t generation;
	struct sample_key key;
	struct weight weight;
	uint64_t subject; /* the address of its task */

	/* For labels: its process's key or 0, and a word that changes with its mappings. */
	uint64_t publisher, mappings;

	uint64_t claimant; /* in --mode heap, the task that is using this slot, or 0 */
	struct allocation allocation;

	uint32_t slot, stage;
	uint64_t began;		       /* if its cost is being timed; see rate.bpf.h */
	uint64_t snapshots_paid_until; /* this outlasts the sample */

	struct cpu_regs user_regs;
	struct unwind_state state;
	struct unwind_rule rule;
	bool is_32_bit, has_generated_code, needs_time, lacks_mappings;
	uint8_t process_state;
	uint32_t runtime;      /* that the sample is to be handed to, or 0 */
	uint32_t depth, words; /* of ->stack */
	uint64_t hash;
	uint64_t window_start, window_words, window[WINDOW_WORDS];
	struct code_map code;
	uint64_t code_owner;	   /* the id of the task that it is about */
	uint64_t unfinished_frame; /* where the walk stopped, if it is known */
	struct file_key unknown_file;

	struct process_key process_key;
	struct interpreter_place place;
	struct runtime_facts facts; /* for ->runtime */
	union {
		struct cached_word heap[CACHED_WORDS]; /* what its stepper has read in this walk */
		struct {
			uint64_t vmas[LEAF_SLOTS];
			struct listing listing;
		};
		uint64_t snapshot_draft[sizeof(struct snapshot_record) / sizeof(uint64_t)];
	};

	struct task_record task;
	struct stack_record stack;
	uint64_t chain[MAX_KERNEL_FRAMES + 1];
};

/* By enum slot. --mode cpu needs only the first. */
DEFINE_MAP(scratch, PERCPU_ARRAY, uint32_t, struct sample, 1, 0);
DEFINE_MAP(walk_caches, PERCPU_ARRAY, uint32_t, struct walk_cache, 1, 0);
DEFINE_MAP(sample_counters, PERCPU_ARRAY, uint32_t, struct sampler_counters, 1, 0);

/* The program fills one while the loader empties the other. */
DEFINE_MAP(even_counts, HASH, struct sample_key, struct weight, SIZED_BY_LOADER, 0);
DEFINE_MAP(odd_counts, HASH, struct sample_key, struct weight, SIZED_BY_LOADER, 0);

/* Ids that user space has been told about. One that gets overwritten is just sent again. */
#define ANNOUNCED_SLOTS 16384
DEFINE_MAP(announced, ARRAY, uint32_t, uint64_t, ANNOUNCED_SLOTS, 0);

/* A file that drops out of this costs one snapshot to bring back. */
#define MAX_FILE_IDS 8192
DEFINE_MAP(file_ids, LRU_HASH, struct file_key, uint32_t, MAX_FILE_IDS, 0);
DEFINE_MAP(tables, HASH, uint64_t, struct unwind_table, SIZED_BY_LOADER, 0);
DEFINE_MAP(cells, ARRAY, uint32_t, union unwind_cell, SIZED_BY_LOADER, BPF_F_MMAPABLE);

/* The other pieces of an arena that grows. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(key_size, sizeof(uint32_t));
	__uint(max_entries, ARENA_PIECES - 1);
	__array(
		values, struct {
			__uint(type, BPF_MAP_TYPE_ARRAY);
			__uint(key_size, sizeof(uint32_t));
			__uint(value_size, sizeof(union unwind_cell));
			__uint(max_entries, 1);
			__uint(map_flags, BPF_F_MMAPABLE | BPF_F_INNER_MAP);
		});
} more_cells SEC(".maps");

DEFINE_MAP(interpreters, HASH, uint32_t, struct interpreter_entry, MAX_INTERPRETER_FILES, 0);

/* By runtime. An array takes programs of one type only, so each program that walks has its own. */
DEFINE_MAP(tick_programs, PROG_ARRAY, uint32_t, uint32_t, MAX_RUNTIMES + 1, 0);
DEFINE_MAP(resume_programs, PROG_ARRAY, uint32_t, uint32_t, PROGRAM_OF_WAKER + 1, 0);
DEFINE_MAP(probe_programs, PROG_ARRAY, uint32_t, uint32_t, MAX_RUNTIMES + 1, 0);

/* The slot that the current task has claimed for an allocation's sample, or PROBE_SLOTS. */
static __always_inline uint32_t claimed_slot(void)
{
	uint64_t task = bpf_get_current_task();

	for (uint32_t slot = 0; slot < PROBE_SLOTS; slot++) {
		const struct sample *sample = bpf_map_lookup_elem(&scratch, &(uint32_t){ slot });

		if (sample && sample->claimant == task)
			return slot;
	}
	return PROBE_SLOTS;
}

struct comm {
	char name[COMM_SIZE];
};

DEFINE_MAP(chosen_ids, HASH, uint32_t, uint32_t, SIZED_BY_LOADER, 0);
DEFINE_MAP(family, ARRAY, uint32_t, struct family_flags, SIZED_BY_LOADER, BPF_F_MMAPABLE);
DEFINE_MAP(chosen_comms, HASH, struct comm, uint32_t, SIZED_BY_LOADER, 0);

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(uint32_t));
	__uint(max_entries, MAX_CGROUPS);
} chosen_cgroups SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");
