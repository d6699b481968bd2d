/* SPDX-License-Identifier: BSD-2-Clause */
/* What the ids of one generation of counts stand for. A zeroed id table is empty. */
#pragma once

#include "base/hashmap.h"
#include "base/vector.h"
#include "bpf/shared/runtime_records.h"

struct id_table {
	struct hashmap places;	/* id -> index in ->words */
	VECTOR(uint64_t) words; /* each record's size, then the record */
};

/* A sample whose ids have been resolved. */
struct raw_sample {
	const struct task_record *task;			/* only as long as its names */
	const uint64_t *user_frames, *kernel_addresses; /* leaf first */
	size_t user_depth, kernel_depth;		/* in words; see frame_words() */
	enum stack_status status;
	int slice;	     /* that it belongs to; the id table leaves this alone */
	uint32_t generation; /* and this */

	uint64_t time;	      /* by kernel_clock_ns(), or 0 if it was not kept */
	struct weight weight; /* the id table leaves this alone too */
	struct weight in_use; /* and this, which only Go's heap profile has */
	bool has_exited;      /* and this, which says that ->in_use is as at the process's exit */
	uint64_t id, extra;   /* its key_id(), and as in its key */
	uint32_t state;	      /* as in its key */
	enum key_scope scope; /* beyond SCOPE_THREAD, ->task is only an example */
	const struct record_header *labels;	     /* that the program published, or NULL */
	bool lacks_labels;			     /* it has some, but they could not be sent */
	size_t labels_size;			     /* with the header */
	const struct interpreted_stack *interpreted; /* or NULL */
	const struct id_table *id_table;	     /* has the code of those frames */
};

void id_table_deinit(struct id_table *id_table);

/* Keeps a copy of a record, unless it has one. Returns 0 or -ENOMEM. */
int id_table_add(struct id_table *id_table, const struct record_header *record, size_t size);

/* Returns false if an id is unknown. @sample points into the id table, until the next add. */
bool id_table_resolve(const struct id_table *id_table, const struct sample_key *key,
		      struct raw_sample *sample);

/* NULL if @id is unknown. These too last until the next add. */
const void *id_table_record(const struct id_table *id_table, uint64_t id, enum record_type type);
const struct code_record *id_table_code(const void *id_table, uint64_t id);

/* Copies @sample's labels and interpreted stack to an empty @id_table, and points it there. */
int id_table_adopt(struct id_table *id_table, struct raw_sample *sample);

/* Up to the end of its names, which is all that an id table has of it. */
size_t task_record_size(const struct task_record *task);

static inline size_t id_table_bytes(const struct id_table *id_table)
{
	return id_table->words.count * sizeof(uint64_t);
}
