/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the programs for --mode heap share with their loader. */
#pragma once

#include "bpf/shared/records.h"

/* The state in the key of an allocation's sample. */
enum heap_source {
	HEAP_USDT = WAKER_INTERRUPT + 1,
	HEAP_UPROBES,
	HEAP_TLAB,
	HEAP_GO,
	HEAP_SOURCES_END,
};

/* A uprobe's program can be preempted, so each CPU has several slots for its tasks to claim. */
enum heap_slot {
	PROBE_SLOTS = 6,
	SLOT_GO_SCAN = PROBE_SLOTS,
	SLOT_GO_EXIT,
	HEAP_SLOTS,
};

/* What a probe's hit means. The comments give its three arguments. */
enum probe_kind {
	PROBE_SAMPLED_BLOCK = 1, /* address, size, the bytes that it stands for */
	PROBE_SAMPLED_FREE,	 /* address */
	PROBE_TLAB_REFILL,	 /* type, size, the bytes that it stands for */
	PROBE_FREE_CALL,	 /* address */
	PROBE_ALLOCATOR_CALL,	 /* the block that it resizes or 0, size, count */
	PROBE_MEMALIGN_CALL,	 /* where it is to store the address, size, count */
	PROBE_ALLOCATOR_RETURN,	 /* result */
	PROBE_ALLOCATOR_LEAVES,	 /* the first argument of the function that it ends by jumping to */
};

enum argument_form {
	ARGUMENT_CONSTANT,
	ARGUMENT_REGISTER,
	ARGUMENT_MEMORY, /* at the register plus the value */
};

struct probe_argument {
	int64_t value;
	uint16_t form;
	uint16_t reg;  /* its place in the kernel's saved registers, in words */
	uint32_t size; /* in bytes */
};

struct probe_meaning {
	uint32_t kind;
	uint32_t runtime; /* that can name the type */
	struct probe_argument arguments[3];
};

#define MAX_PROBE_MEANINGS 4096

/* A probe's cookie is the key of its meaning, with a number for its link in these low bits. */
#define COOKIE_LINK_MASK UINT64_C(0xffffff)

/* Programs report their own sizes, so anything larger is cut to this. */
#define MAX_ALLOCATION (UINT64_C(1) << 40)

struct allocation {
	uint64_t address; /* 0 if its end will not be seen */
	uint64_t size;
	uint64_t bytes; /* that it stands for */
	uint64_t type;	/* a type_word(), or 0 */
};

/* An owner is a hash that stands for one process between two execs. */
struct block_key {
	uint64_t owner, address;
};

/* A sampled allocation that has not been freed. */
struct live_block {
	uint64_t site; /* the key_id() of its sample */
	uint64_t size, bytes;
	uint64_t generation;
};

/* The probes in a process cost more than --max-slowdown. The header's id is the owner. */
struct overrun_record {
	struct record_header header;
	uint32_t pid, kind;
	uint64_t hit_cost; /* ns */
};

/* A program's file, by what stat() and the kernel agree on under any file system. */
struct go_file_key {
	uint64_t size, change_time;
};

/* Where a Go program keeps its heap profile. Addresses count from the start of its code. */
struct go_heap {
	uint64_t buckets, rate; /* runtime.mbuckets and runtime.MemProfileRate */
	uint64_t root;		/* the return address at the end of a goroutine's stack */
	uint64_t cycle_words;	/* in one set of counts; 0 if the file has no such profile */
};

/* A runtime.bucket: this header, its return addresses, and four sets of counts. */
struct go_heap_bucket {
	uint64_t hash_next, next, type, hash, size, depth;
};

#define GO_CYCLES	   4
#define GO_MAX_CYCLE_WORDS 4
#define GO_MAX_DEPTH	   1040

enum go_listing {
	GO_LISTING_GOES_ON,
	GO_LISTING_IS_WHOLE,
	GO_LISTING_IS_CUT,
};

/* One bucket of a process, or with no address, the end of them. The header's id is the owner. */
struct go_bucket_record {
	struct record_header header;
	uint64_t task, time;
	uint64_t address, root, rate;
	uint32_t index; /* in this listing */
	uint8_t cycle_words, listing, is_exit;
	struct go_heap_bucket bucket;
	uint64_t words[GO_MAX_DEPTH + GO_CYCLES * GO_MAX_CYCLE_WORDS];
};

_Static_assert(sizeof(struct go_bucket_record) <= sizeof(struct stack_record), "it is built there");
