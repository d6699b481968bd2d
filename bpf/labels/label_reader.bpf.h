/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reading a process's memory for its labels. Every pointer and size found there may be a lie. */
#pragma once

#include "bpf/labels/read_log.bpf.h"

struct label_reader {
	uint64_t slot, subject; /* the sample's */
	uint64_t thread_pointer;
	uint64_t secrets_start, secrets_end; /* its arguments and environment */
	uint64_t library_labels;	     /* the thread's, once found */
	uint64_t used;			     /* of ->record.bytes */
	uint64_t hash, barrier;
	struct otel_process context;
	struct labels_record record;
};

DEFINE_MAP(label_readers, PERCPU_ARRAY, uint32_t, struct label_reader, 1, 0);

/*
 * Stands for a global function's test of a pointer. Older verifiers check such a function even if
 * nothing calls it, and this leaves them nothing to check, or to refuse, when labels are not read.
 */
#define USABLE(pointer) (config.read_labels && (pointer))

/* A page can be away, in swap or while the kernel moves it, so any failure may hide a label. */
static __always_inline bool peek(struct label_reader *reader, void *to, uint64_t size,
				 uint64_t address)
{
	if ((address + size <= reader->secrets_start || address >= reader->secrets_end) &&
	    !read_subject(reader->slot, to, size, address))
		return true;
	reader->record.is_partial = true;
	return false;
}

/* 0 if it cannot be read. */
GLOBAL uint64_t peek_word(struct label_reader *reader, uint64_t address)
{
	uint64_t word = 0;

	if (USABLE(reader) && address)
		peek(reader, &word, sizeof(word), address);
	return word;
}

/* Copies to the end of the record, which the caller then moves. */
static __always_inline bool peek_bytes(struct label_reader *reader, uint64_t skip, uint64_t size,
				       uint64_t address)
{
	return size <= MAX_SOURCE_SIZE &&
	       peek(reader, &reader->record.bytes[BOUNDED(reader->used + skip, MAX_LABELS_SIZE)],
		    BOUNDED(size, MAX_SOURCE_SIZE), address);
}

static inline void keep_bytes(struct label_reader *reader, enum label_source source, uint64_t size)
{
	reader->record.sizes[source] += size;
	reader->used += size;
}

/* Keeps reads of what another CPU writes in order. An atomic that returns a value does that. */
static inline void read_barrier(struct label_reader *reader)
{
	uint64_t old = __sync_fetch_and_add(&reader->barrier, 1);

	asm volatile("" : : "r"(old) : "memory");
}

static inline uint64_t peek_for_tls(const void *reader, uint64_t address)
{
	return peek_word((struct label_reader *)reader, address);
}

/* 0 if this thread has not got the variable yet. */
GLOBAL uint64_t tls_address(struct label_reader *reader, uint64_t module, int64_t offset)
{
	if (!USABLE(reader))
		return 0;
	return tls_in_block(peek_for_tls, reader, reader->thread_pointer,
			    (struct tls_place){ module, offset }, false);
}

/* The value of a thread-local pointer, or 0. */
GLOBAL uint64_t tls_pointer(struct label_reader *reader, uint64_t model, int64_t value)
{
	if (!USABLE(reader))
		return 0;
	return peek_word(reader, tls_locate(peek_for_tls, reader, reader->thread_pointer,
					    (struct tls_access){ value, model }));
}
