/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the BPF program and its loader tell each other. */
#pragma once

#include "bpf/shared/hash.h"
#include "bpf/shared/unwind_state.h"
#include "bpf/shared/unwind_table.h"
#include "bpf/shared/wait_records.h"

/* The default of kernel.perf_event_max_stack, which caps the kernel's own walks. */
#define MAX_KERNEL_FRAMES 127

/* Every sample is checked against each of these in turn. */
#define MAX_CGROUPS 64

/* In the order of their map. A task must be under one of each group that is not empty... */
enum cgroup_group {
	CGROUPS_BY_PATH,
	CGROUPS_BY_UNIT,
	CGROUPS_BY_CONTAINER,
	CGROUPS_EXCLUDED, /* ...and under none of these */
	CGROUP_GROUPS,
};

#define COMM_SIZE 16

/* Under --children, each possible pid has a byte, which is 1 for a process of the target. */
#define MAX_PIDS   (1 << 22)
#define FAMILY_ROW 8

struct family_flags {
	uint8_t of[FAMILY_ROW];
};

/* Fixed before loading, so that the verifier drops the code for whatever is not in use. */
struct sampler_config {
	uint64_t started; /* CLOCK_MONOTONIC */
	uint64_t max_samples;
	uint64_t snapshot_interval; /* ns per snapshot and CPU in the long run; 0 for no limit */
	uint64_t period, min_block; /* ns */
	uint32_t mode;
	uint32_t skipped_switches; /* for tests: one in this many goes unseen, if not 0 */
	uint32_t ring_size, map_entries;
	uint32_t max_blocks;   /* in the table of those that are in use */
	uint32_t max_slowdown; /* percent */
	uint32_t piece_cells;  /* in each map that holds a piece of the arena */
	uint32_t page_shift;
	uint32_t max_chain;	/* frames that the kernel's own walks return */
	uint32_t pid_namespace; /* its inode, or 0 for the initial one */
	uint32_t ancestor;	/* only its descendants, if not 0 */
	uint32_t cgroups[CGROUP_GROUPS];
	bool by_pid, by_tid, by_comm, by_cpu, exclude_comms;
	bool has_cgroup_v1;
	bool with_children; /* of the chosen processes, and theirs */
	bool keep_idle, keep_cpu, keep_cmdline;
	bool kernel_stacks, user_stacks;
	bool walk_in_kernel; /* else every user stack is a snapshot */
	bool lists_mappings; /* else user space has them from perf */
	bool frame_pointers_only;
	bool has_runtimes; /* their programs may be called */
	bool read_labels;
	bool keep_time;
	bool has_reserves; /* in the ring and the counts maps; see count.bpf.h */
	bool is_paced;
	bool has_wakers;
	bool rings_doorbell; /* to get to the end of a context switch */
};

/* Values in the maps of chosen ids and names. */
enum match {
	MATCH_PID = 1,
	MATCH_TID = 2,
	MATCH_COMM = 4,
	MATCH_EXCLUDED_COMM = 8,
	MATCH_CPU = 16,
};

/* One set for each CPU and slot. They only ever grow. */
struct sampler_counters {
	uint64_t taken;
	uint64_t counted[COUNTED_STATUSES];
	uint64_t keys; /* added to the counts maps */
	uint64_t lost_ring_full, lost_map_full, lost_time;
	uint64_t snapshots_refused; /* counted too, as incomplete */
	uint64_t run_time;	    /* ns, an estimate; only under --max-cpu */
	uint64_t counted_until;	    /* the end of the last period that a tick has stood for */
};

/* Whose samples share a key. Only a sample that has dropped its stack goes beyond its thread. */
enum key_scope {
	SCOPE_THREAD,
	SCOPE_PROCESS,
	SCOPE_PROGRAM, /* the processes that have one name, program and cgroup */
};

/* The ids are hashes, and hold for one generation of counts. What is empty has id 0. */
struct sample_key {
	uint64_t task, user_stack, kernel_stack, interpreted, labels;
	uint64_t time;	/* CLOCK_MONOTONIC, or 0 where it does not matter */
	uint64_t extra; /* the id of a waker's key, or an allocation's type_word(); or 0 */
	uint32_t status;
	uint16_t state, scope; /* the first is an enum thread_state, waker_state or heap_source */
};

/* How an allocation that is still in use, or a wait, refers to a sample that was taken earlier. */
static inline uint64_t key_id(const struct sample_key *key)
{
	uint64_t hash = hash_word(hash_word(key->task, key->user_stack), key->kernel_stack);

	hash = hash_word(hash_word(hash_word(hash, key->interpreted), key->labels), key->time);
	return hash_word(hash, (uint64_t)key->status << 16 | key->state) >> 1 | 1;
}

/* A file as the kernel sees it. With overlayfs or btrfs, stat() can give other numbers. */
struct file_key {
	uint64_t inode, size;
	uint64_t change_time; /* ns */
	uint64_t device;
};

enum record_type {
	RECORD_TASK,
	RECORD_STACK,
	RECORD_SNAPSHOT,
	RECORD_INTERPRETED,
	RECORD_CODE,
	RECORD_PROCESS,
	RECORD_FRAME,
	RECORD_LABELS,
	RECORD_KEYS,
	RECORD_OTEL_KEYS,
	RECORD_FILE, /* a snapshot that is no sample, and has only a file to be looked at */
	RECORD_GO_BUCKET,
	RECORD_OVERRUN,
	RECORD_MAPPING,
};

struct record_header {
	uint32_t type;
	uint32_t generation;
	uint64_t id;
};

/* A frame is one word or two; see runtime_records.h. */
#define MAX_STACK_WORDS (UINT64_C(2) * MAX_USER_FRAMES)

/* Leaf first: frames for a user stack, addresses for a kernel stack. Only the used part is sent. */
struct stack_record {
	struct record_header header;
	uint64_t frames[MAX_STACK_WORDS];
};

/* A task gets a new id when any of this changes. */
struct task_identity {
	uint32_t pid, tid; /* in the loader's pid namespace */
	uint64_t start_time, exec_count, cgroup_id, exe_file, cpu;
	uint64_t cmdline; /* a hash, if that label is kept */
	char process[COMM_SIZE], thread[COMM_SIZE];
};

/* What it takes to find, and to trust, the files that a process writes for profilers. */
struct process_facts {
	uint32_t pid, tid;  /* as in the task's identity */
	uint32_t inner_pid; /* in its own pid namespace */
	uint32_t uid;	    /* that its files get */
	uint64_t start_time, exec_count;
	uint64_t suspended; /* how long the machine has been since then */
	uint64_t root_mount, root_inode;
};

/* A run of code, and what backs it. Anonymous memory has no inode. */
struct mapping_facts {
	uint64_t time;
	uint64_t start, end, offset;
	uint64_t inode;
	uint32_t device;
	bool is_deleted, is_vdso;
};

#define MAX_PATH_PARTS	48
#define TASK_NAMES_SIZE 4096
#define MAX_NAME_SIZE	256

struct task_path {
	uint16_t parts;
	bool reaches_root;
};

/*
 * The names are the parts of the cgroup's path and then the program's, each last part first and
 * ending in NUL. The start of the command line may follow.
 *
 * A RECORD_MAPPING has this form too. Its only path is ->exe, which is that of the mapped file.
 */
struct task_record {
	struct record_header header;
	struct task_identity identity;
	union {
		struct process_facts process;
		struct mapping_facts mapping;
	};
	struct task_path cgroup, exe;
	uint16_t names_size, cmdline_size; /* the first includes the second */
	char names[TASK_NAMES_SIZE + MAX_NAME_SIZE] __attribute__((aligned(8)));
};

/* The stack is copied in blocks, since parts of a large frame may never have been touched. */
#define SNAPSHOT_BLOCK_SIZE UINT64_C(4096)

/*
 * Of a longer stack, only the inner blocks are copied. What makes it so long is mostly one huge
 * frame, so a copy of its outer end may still let the walk reach the entry.
 */
#define SNAPSHOT_INNER_BLOCKS 32
#define SNAPSHOT_MAX_BLOCKS   48
#define SNAPSHOT_INNER_SIZE   (SNAPSHOT_INNER_BLOCKS * SNAPSHOT_BLOCK_SIZE)

/* A sample whose walk the kernel could not finish. It is not in the counts maps. */
struct snapshot_record {
	struct record_header header;
	struct sample_key key; /* with the frames so far */
	struct weight weight;
	uint64_t time;
	uint32_t pid, tid;
	struct file_key unknown_file; /* the one at state.pc, if that is what stopped the walk */
	uint64_t sleeper;	      /* the thread pointer, if the thread is asleep; or else 0 */
	struct unwind_state state;
	bool is_32_bit;
	bool lacks_mappings; /* the process may have some that have not been sent */
	bool unreadable[SNAPSHOT_MAX_BLOCKS];
	uint64_t address, size;
	uint64_t skipped; /* the bytes that are left out after the inner blocks */
	uint8_t stack[];
};
