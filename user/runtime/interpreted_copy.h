/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An interpreter's stack as a worker has copied it, in the records that the BPF program would send.
 * A function's id is its step's key. That is enough, since a copy's ids serve only one sample.
 */
#pragma once

#include "base/cursor.h"
#include "base/hashmap.h"
#include "base/vector.h"
#include "bpf/shared/runtime_records.h"
#include "user/runtime/process_memory.h"

/* The limit on a stack's code records, which the BPF program has too. */
#define MAX_COPIED_CODE MIB

/* A zeroed one is empty. */
struct interpreted_copy {
	uint64_t next_thread; /* a guess at the state of the thread to be copied next, or 0 */
	struct interpreted_stack stack;
	struct hashmap ids;
	char_vector codes; /* the records, each padded to a multiple of 8 bytes */
};

/* Empties it for the next thread, and frees its memory. */
void interpreted_copy_clear(struct interpreted_copy *copy);

static inline bool interpreted_copy_has(const struct interpreted_copy *copy, uint64_t code)
{
	return hashmap_find(&copy->ids, code);
}

struct code_spans {
	struct object_span scope, name, file, table;
};

/* Adds the record of the function @code. Returns 0, -ENOMEM, or -E2BIG past the limit. */
int interpreted_copy_add(struct interpreted_copy *copy, const struct process_memory *memory,
			 uint64_t code, const struct code_objects *objects,
			 const struct code_spans *spans);

/* Appends the used part of the stack, and then the codes. Returns 0 or -ENOMEM. */
int interpreted_copy_write(const struct interpreted_copy *copy, char_vector *message);

/*
 * These take one record from such a message, which must be aligned and may be forged, and give its
 * size. They return NULL at its end, or if the record is not within the limits of its type.
 */
const struct interpreted_stack *interpreted_copy_take_stack(struct cursor *message, size_t *size);
const struct code_record *interpreted_copy_take_code(struct cursor *message, size_t *size);
