/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A snapshot whose walk is waiting for a worker. It owns a copy of all that it will need, since
 * the ring, the id table and the table of processes move on without it.
 */
#pragma once

#include "base/cursor.h"
#include "user/capture/collect/id_table.h"
#include "user/process/open_mapped.h"
#include "user/runtime/memory_worker.h"
#include "user/unwind/unwinder.h"

enum wait_cause {
	WAIT_NONE,
	WAIT_TABLE,	  /* for the unwind table of a frame */
	WAIT_PROBE,	  /* to hear which runtime the process has */
	WAIT_STEP,	  /* for that runtime to step some frames */
	WAIT_INTERPRETER, /* for the interpreter's stack of a thread that is asleep */
};

/* The innermost interpreter that a walk has passed through. Here its loop is an address. */
struct met_interpreter {
	uint32_t file; /* or 0 */
	struct interpreter_entry entry;
};

struct pending_unwind {
	struct snapshot_record *snapshot; /* its ->state is where the walk has stopped */
	struct raw_sample sample;	  /* with the frames so far */
	struct id_table id_table;	  /* for the rest of the sample */
	size_t size;			  /* of the allocation, and of the first frames */
	VECTOR(uint64_t) frames;

	/* These start out empty. */
	mapping_set mappings;
	uint32_t relatives[MAX_RELATIVES];
	enum wait_cause cause;
	uint64_t awaited;  /* the frame at which the walk has stopped */
	bool wants_steps;  /* it waits for a runtime or an interpreter, and has had no answer */
	bool was_declined; /* the runtime cannot step the next frame */
	struct met_interpreter interpreter;
	struct sleeper sleeper; /* for WAIT_INTERPRETER */
	size_t counted_bytes;	/* what pending_bytes() gave when it began to wait */

	/* While it is in a batch: the runtime that was asked, and the batch's pointer to it. */
	uint32_t stepper;
	struct pending_unwind **place;

	uint64_t words[];
};

typedef VECTOR(struct pending_unwind *) pending_list;

/* Returns NULL if out of memory. */
struct pending_unwind *pending_unwind_create(const struct snapshot_record *snapshot,
					     const struct raw_sample *sample);
void pending_unwind_destroy(struct pending_unwind *pending);

/* Load and store the walk's progress. The second returns 0 or -ENOMEM. */
void pending_unwind_load(const struct pending_unwind *pending, struct user_stack *stack);
int pending_unwind_store(struct pending_unwind *pending, const struct user_stack *stack);

/* For WAIT_INTERPRETER. The walk is over, so this frees the copy of the stack and the mappings. */
void pending_unwind_keep_sleeper(struct pending_unwind *pending);

/*
 * Takes its part of a worker's reply. That may be forged, so it can only add frames of ->stepper,
 * and move the registers. Returns 0 or -ENOMEM.
 */
int pending_unwind_take_steps(struct pending_unwind *pending, struct cursor reply);

/* The same for MEMORY_INTERPRETED, which can only give the sample an interpreted stack. */
int pending_unwind_take_interpreted(struct pending_unwind *pending, struct cursor reply);

static inline size_t pending_bytes(const struct pending_unwind *pending)
{
	return pending->size + padded_snapshot_size(pending->snapshot) +
	       id_table_bytes(&pending->id_table) +
	       pending->mappings.capacity * sizeof(struct mapping);
}
