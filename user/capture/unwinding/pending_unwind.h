/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A snapshot that is waiting for an unwind table. It owns a copy of all that it will need, since
 * the ring, the id table and the table of processes move on without it.
 */
#pragma once

#include "user/capture/collect/id_table.h"
#include "user/process/open_mapped.h"

struct pending_unwind {
	const struct snapshot_record *snapshot;
	struct raw_sample sample; /* with the frames that the kernel found */
	struct id_table id_table; /* for the rest of it */
	size_t size;		  /* of the allocation */

	/* These start out empty. */
	mapping_set mappings;
	uint32_t relatives[MAX_RELATIVES];
	uint64_t awaited; /* the frame that has no table */
	uint32_t depth;	  /* at which the walk met it */

	uint64_t words[];
};

/* Returns NULL if out of memory. */
struct pending_unwind *pending_unwind_create(const struct snapshot_record *snapshot,
					     const struct raw_sample *sample);
void pending_unwind_destroy(struct pending_unwind *pending);

static inline size_t pending_bytes(const struct pending_unwind *pending)
{
	return pending->size + id_table_bytes(&pending->id_table) +
	       pending->mappings.capacity * sizeof(struct mapping);
}
