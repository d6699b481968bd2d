/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * JITs list their code in perf maps and in jitdumps. Both are logs, in which an entry replaces any
 * earlier one that it overlaps. We read them while they are being written, so an incomplete last
 * entry is left for the next scan. Damaged data is skipped, and is not an error.
 */
#pragma once

#include "symbolize/file_window.h"
#include "symbolize/jit_symbol.h"

struct jit_entry {
	uint64_t start, size;
	uint64_t time;		/* CLOCK_MONOTONIC; 0 if the format has none */
	uint64_t record, lines; /* offsets in the file: of its name, and of its lines or 0 */

	/*
	 * An entry for code that has moved lacks those offsets. It has the id of the entry with
	 * them.
	 */
	uint64_t id;
	uint64_t has_moved; /* not a bool, which would leave padding in what is sent */
};

struct jit_query {
	uint64_t address;
	uint64_t time;	   /* JIT_LATEST if unknown */
	uint64_t map_size; /* of the perf map at that time, which has no clock; or JIT_LATEST */

	/* How much less each of those two may have been. */
	uint64_t time_slack, size_slack;
};

#define JIT_LATEST UINT64_MAX

typedef void jit_entry_fn(void *context, const struct jit_entry *entry);

struct jit_format {
	/* Reports the entries from @offset on, and returns the offset at which to go on later. */
	uint64_t (*scan)(struct file_window *file, uint64_t offset, jit_entry_fn *on_entry,
			 void *context);

	/* Whether @entry had been written by the moment of @query, as far as is known. */
	bool (*is_before)(const struct jit_entry *entry, const struct jit_query *query);

	/* Fills a zeroed @symbol, except ->name. Returns false if the file no longer has @entry. */
	bool (*describe)(struct file_window *file, const struct jit_entry *entry, uint64_t address,
			 struct jit_symbol *symbol);
};

extern const struct jit_format perf_map_format, jitdump_format;
