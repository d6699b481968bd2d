/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds a thread-local variable of a process, in the way that the process's own code does. */
#pragma once

#include "bpf/shared/abi.h"
#include "bpf/shared/label_layout.h"

/* All but the first two use the file's global offset table, and ->value locates the entry. */
enum tls_model {
	TLS_NONE,
	TLS_LOCAL_EXEC,	     /* ->value is the offset from the thread pointer */
	TLS_INITIAL_EXEC,    /* the table has that offset */
	TLS_GENERAL_DYNAMIC, /* the table has a struct tls_place */
	TLS_DESCRIPTOR,	     /* the table has a function, and the offset or a pointer to a place */
	TLS_MUSL_DYNAMIC,    /* as TLS_GENERAL_DYNAMIC, for a file that is linked with musl */
};

struct tls_access {
	int64_t value;
	uint64_t model;
};

/* No block is as far above the thread pointer, and no memory is as low. */
#define MAX_TLS_OFFSET 0x400000

/* Returns the word at @address, or 0. */
typedef uint64_t tls_read_fn(const void *memory, uint64_t address);

/*
 * Returns the variable's address, or 0 if this thread has not got it yet. A thread has a table of
 * its blocks. In glibc's, an entry has two words, and their number lies before the first. In musl's
 * an entry has one word, and the first is their number.
 */
static inline __attribute__((always_inline)) uint64_t
tls_in_block(tls_read_fn *read, const void *memory, uint64_t thread_pointer, struct tls_place place,
	     bool is_musl)
{
	if (!thread_pointer || !place.module)
		return thread_pointer ? thread_pointer + place.offset : 0;

	uint64_t table = read(memory, thread_pointer + ABI_DTV_OFFSET), entry = is_musl ? 8 : 16;

	if (!table || place.module > read(memory, is_musl ? table : table - entry))
		return 0;

	uint64_t block = read(memory, table + place.module * entry);

	return (int64_t)block > 0 ? block + place.offset : 0;
}

/* The same for an @access whose ->value, if that locates an entry, is an address. */
static inline __attribute__((always_inline)) uint64_t
tls_locate(tls_read_fn *read, const void *memory, uint64_t thread_pointer, struct tls_access access)
{
	bool has_place = access.model == TLS_GENERAL_DYNAMIC || access.model == TLS_MUSL_DYNAMIC;
	int64_t value = access.value;

	if (access.model == TLS_INITIAL_EXEC || access.model == TLS_DESCRIPTOR)
		value = (int64_t)read(memory,
				      value + (access.model == TLS_DESCRIPTOR ? sizeof(value) : 0));
	if (access.model == TLS_NONE || !value)
		return 0;

	struct tls_place place = { 0, value };

	if (has_place || (access.model == TLS_DESCRIPTOR && value >= MAX_TLS_OFFSET)) {
		place = (struct tls_place){ read(memory, value),
					    (int64_t)read(memory, value + sizeof(value)) };
		if (!place.module)
			return 0;
	}
	return tls_in_block(read, memory, thread_pointer, place, access.model == TLS_MUSL_DYNAMIC);
}
