/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What a worker has had to search for in its process, and keeps for later requests. A worker serves
 * only one process. Each part has a bound, and its user checks that a note still holds.
 */
#pragma once

#include "base/hashmap.h"
#include "base/vector.h"

struct noted_script {
	uint64_t address, id;
	uint32_t index;		 /* in its isolate's list, when it was last seen there */
	VECTOR(uint32_t) breaks; /* how many lines end before the end of each block of its source */
};

/* A count of full collections, and a time by which the heap had that count. */
struct noted_heap {
	uint64_t address, count, since;
};

extern struct v8_notes {
	struct hashmap builtin_pages; /* each one's offset, by a hash of its content */
	uint64_t stream_map;	      /* the one that all instructions on the heap have, or 0 */
	uint64_t scripts_root;	      /* how far before any Heap that is, or 0 */
	struct noted_heap heaps[64];
	struct noted_script scripts[64];
	struct hashmap owners;	    /* functions, by their bytecode */
	struct hashmap wasm_starts; /* each WasmCode's first instruction */
	struct hashmap wasm_names;  /* where each is, by a hash of its list and its index */
} v8_notes;

/* Drops the counts of lines, for when a source may have moved while it was counted. */
void v8_notes_forget_lines(void);

void v8_notes_forget_all(void);
