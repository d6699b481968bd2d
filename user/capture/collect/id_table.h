/* SPDX-License-Identifier: BSD-2-Clause */
/* What the ids of one generation of counts stand for. A zeroed dictionary is empty. */
#pragma once

#include "base/hashmap.h"
#include "base/vector.h"
#include "bpf/shared/records.h"

struct dictionary {
	struct hashmap places;	/* id -> index in ->words */
	VECTOR(uint64_t) words; /* each record's size, then the record */
};

/* A sample, spelled out. */
struct raw_sample {
	const struct task_record *task;			/* only as long as its names */
	const uint64_t *user_frames, *kernel_addresses; /* leaf first */
	size_t user_depth, kernel_depth;
	enum stack_status status;
	int slice; /* that it belongs to; the dictionary leaves this alone */

	uint64_t time;			    /* by kernel_clock_ns(), or 0 if it was not kept */
	struct weight weight;		    /* the dictionary leaves this alone too */
	uint32_t state;			    /* of its thread */
	const struct record_header *labels; /* that the program published, or NULL */
	bool lacks_labels;		    /* it has some, but they could not be sent */
	size_t labels_size;		    /* with the header */
	const struct interpreted_stack *interpreted; /* or NULL */
	const struct dictionary *dictionary;	     /* has the code of those frames */
};

void dictionary_deinit(struct dictionary *dictionary);

/* Keeps a copy of a record, unless it has one. Returns 0 or -ENOMEM. */
int dictionary_add(struct dictionary *dictionary, const struct record_header *record, size_t size);

/* Returns false if an id is unknown. @sample points into the dictionary, until the next add. */
bool dictionary_spell(const struct dictionary *dictionary, const struct sample_key *key,
		      struct raw_sample *sample);

/* NULL if @id is unknown. These too last until the next add. */
const void *dictionary_record(const struct dictionary *dictionary, uint64_t id,
			      enum record_type type);
const struct code_record *dictionary_code(const void *dictionary, uint64_t id);

/* Copies @sample's labels and interpreted stack to an empty @dictionary, and points it there. */
int dictionary_adopt(struct dictionary *dictionary, struct raw_sample *sample);

static inline size_t dictionary_bytes(const struct dictionary *dictionary)
{
	return dictionary->words.count * sizeof(uint64_t);
}
