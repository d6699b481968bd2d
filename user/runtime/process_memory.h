/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A profiled process's memory, as a worker reads it. A read can block, since a page may have to be
 * fetched, so the main process never makes one. The process can change or forge whatever is read.
 */
#pragma once

#include <stddef.h>

#include "bpf/shared/records.h"

/* Blocks that have been read. A deep stack reads the same few again and again. Zeroed is empty. */
struct memory_cache {
	struct cached_block {
		uint64_t end; /* the address after its last byte */
		uint8_t bytes[512];
	} blocks[64];
};

struct process_memory {
	int fd;					/* /proc/PID/mem, or a file with the same layout */
	const struct snapshot_record *snapshot; /* has the stack that is being stepped; or NULL */
	struct memory_cache *cache; /* NULL if each read must see the memory as it is now */
	bool has_slept_on;	    /* it has not run since; known only for ->has_own_stacks */
};

/* The same memory as it is now, for the rest of the block that this is used in. */
#define UNCACHED(memory) (&(const struct process_memory){ .fd = (memory)->fd })

/* Empties the cache, if there is one. */
void process_memory_forget(const struct process_memory *memory);

/* Reads all @size bytes, or else zeroes them and returns false. */
bool process_memory_read(const struct process_memory *memory, void *to, size_t size,
			 uint64_t address);

/* Whether @address can be read now. */
bool process_memory_has(const struct process_memory *memory, uint64_t address);

/* These return 0 for what cannot be read. A number has up to 8 bytes. */
uint64_t process_memory_number(const struct process_memory *memory, uint64_t address, size_t size);
uint64_t process_memory_word(const struct process_memory *memory, uint64_t address);

/* Reads as much of a C string as fits in @size with its NUL. It is empty if it cannot be read. */
void process_memory_string(const struct process_memory *memory, char *to, size_t size,
			   uint64_t address);

/*
 * Whether the part of the snapshot's stack from @start to @end is still as it was. If that goes up
 * to the stack's top, none of the functions there has been left.
 */
bool process_memory_has_stayed(const struct process_memory *memory, uint64_t start, uint64_t end);
