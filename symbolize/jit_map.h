/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Names addresses from a perf map or a jitdump. Memory goes by the number of addresses, whatever
 * the size of the file.
 *
 * An index carries over from one call to the next. It holds no text, only where in the file to
 * find it. With it, a file that has grown is read from where the last call stopped, and from its
 * start only if an address is in code that has not been asked about before.
 */
#pragma once

#include "base/vector.h"
#include "symbolize/jit_format.h"

/* 4.5 MiB. An index that has outgrown this keeps only what the next call asks about. */
#define MAX_JIT_SPANS 65536

struct jit_query {
	uint64_t address;
	uint64_t time; /* JIT_LATEST if unknown */
};

#define JIT_LATEST UINT64_MAX

/* Addresses that all have @entry as their last one, or none if its size is 0. */
struct jit_span {
	uint64_t start, end;
	struct jit_entry entry;
};

/* How far a file has been read, and enough to tell one that has grown from one written anew. */
struct jit_bookmark {
	uint64_t offset, hash;
	uint64_t inode, size, modified;
};

/* A zeroed index is empty. */
struct jit_index {
	struct jit_bookmark bookmark;
	VECTOR(struct jit_span) spans; /* sorted, without overlaps */
};

/* @symbol lasts until it returns. A result other than 0 ends the call. */
typedef int jit_symbol_fn(void *context, size_t query, const struct jit_symbol *symbol);

/*
 * Reports the @queries, sorted by address, that have a name. That is the name of the last entry
 * up to the query's time, or else of the first one after it. Returns 0 or a negative errno.
 */
int jit_map_resolve(int fd, const struct jit_format *format, struct jit_index *index,
		    const struct jit_query *queries, size_t count, jit_symbol_fn *on_symbol,
		    void *context);
