/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Names addresses from a perf map or a jitdump. Its memory use depends on the number of addresses,
 * and not on the size of the file.
 *
 * An index carries over from one call to the next. It holds no text, only offsets in the file. With
 * it, a file that has grown is read from where the last call stopped. It is read from the start
 * again only for an address in code that has not been asked about before.
 */
#pragma once

#include "base/vector.h"
#include "symbolize/jit_format.h"

/* This many spans take 4.5 MiB. A larger index keeps only those that the next call asks about. */
#define MAX_JIT_SPANS 65536

/*
 * A range of addresses whose latest entry is ->entry. An entry of size 0 means that they have none.
 */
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
 * Calls @on_symbol for each of @queries that has a name. They must be sorted by address. The name
 * comes from the last entry up to the query's time, or else from the first entry after it. There is
 * none if the address changed hands within the query's slack. Returns 0 or a negative errno.
 */
int jit_map_resolve(int fd, const struct jit_format *format, struct jit_index *index,
		    const struct jit_query *queries, size_t count, jit_symbol_fn *on_symbol,
		    void *context);
