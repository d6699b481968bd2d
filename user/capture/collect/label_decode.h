/* SPDX-License-Identifier: BSD-2-Clause */
/* Decodes the bytes that the BPF program has copied from a program, which may be anything. */
#pragma once

#include "user/capture/collect/id_table.h"

/* How an id table holds a RECORD_LABELS. No key is there twice. */
struct decoded_labels {
	struct record_header header;
	bool is_partial; /* the program had more */
	char text[];	 /* keys and values by turns, each ending in NUL */
};

static inline bool is_label_record(const struct record_header *record)
{
	return record->type == RECORD_LABELS || record->type == RECORD_KEYS ||
	       record->type == RECORD_OTEL_KEYS;
}

/* Adds such a record to @id_table, decoded by those before it. Returns 0 or -ENOMEM. */
int label_record_add(struct id_table *id_table, const struct record_header *record, size_t size);
