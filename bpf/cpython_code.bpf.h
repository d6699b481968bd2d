/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * CPython's code objects. Their names are read here, at the sample, because the process may be gone
 * a moment later. Every object is checked against its type before it is believed.
 */
#pragma once

#include "bpf/announce.bpf.h"
#include "bpf/cpython.h"

/* In bytes. Longer ones lose their end. */
#define MAX_CODE_NAME  512
#define MAX_CODE_FILE  1024
#define MAX_CODE_TABLE 65536

/* The part of a string that tells it from another at the same address. Paths differ at the end. */
#define HASHED_WORDS 4

struct python_span {
	uint64_t object, data;
	uint32_t size, character_size; /* 0 if it cannot be read */
	uint64_t hash;
};

union python_object {
	uint8_t bytes[CPYTHON_MAX_OBJECT];
	uint32_t ints[CPYTHON_MAX_OBJECT / 4];
	uint64_t words[CPYTHON_MAX_OBJECT / 8];
};

/* The walk in hand. */
struct python_walk {
	struct cpython_build build;
	uint64_t loop; /* its address in this process */
	uint64_t salt, hash;
	uint64_t thread_pointer, interpreter, thread, frame;

	/* The code that was met last. */
	uint64_t code, code_id;
	int32_t first_line;
	struct python_span name, file, table;

	union python_object frame_fields, code_fields;
	struct interpreted_stack stack;
};

#define python_field(object, kind, offset)                           \
	(object)->kind[BOUNDED((offset) / sizeof((object)->kind[0]), \
			       CPYTHON_MAX_OBJECT / sizeof((object)->kind[0]) - 1)]

static inline bool read_object(union python_object *fields, uint64_t address, uint32_t size)
{
	return !bpf_probe_read_user(fields, BOUNDED(size, CPYTHON_MAX_OBJECT), (void *)address);
}

static __always_inline uint64_t hash_end(const struct python_span *span)
{
	uint64_t words[HASHED_WORDS] = {}, size = BOUNDED(span->size, sizeof(words));
	uint64_t hash = hash_word(span->object, span->size);

	bpf_probe_read_user(words, size, (void *)(span->data + span->size - size));
	for (int i = 0; i < HASHED_WORDS; i++)
		hash = hash_word(hash, words[i]);
	return hash;
}

/* Finds the content of the str or bytes at @object. */
GLOBAL int find_span(struct python_walk *walk, struct python_span *span, uint64_t object)
{
	uint64_t head[CPYTHON_STRING_STATE / 8 + 1];

	if (!walk || !span || span->object == object)
		return 0;
	*span = (struct python_span){ .object = object };
	if (bpf_probe_read_user(head, sizeof(head), (void *)object))
		return 0;

	uint64_t type = head[CPYTHON_OBJECT_TYPE / 8] - walk->loop;
	uint32_t state = head[CPYTHON_STRING_STATE / 8];
	const struct cpython_layout *layout = &walk->build.layout;

	if (type == (uint64_t)walk->build.bytes_type) {
		span->character_size = 1;
		span->data = object + CPYTHON_BYTES_DATA;
	} else if (type == (uint64_t)walk->build.string_type && state & CPYTHON_IS_COMPACT) {
		span->character_size = CPYTHON_CHARACTER_SIZE(state);
		span->data = object +
			     (state & CPYTHON_IS_ASCII ? layout->ascii_data : layout->compact_data);
	}
	span->size = head[CPYTHON_OBJECT_SIZE / 8] * span->character_size;
	span->hash = hash_end(span);
	return 0;
}

/* Returns how much of @span it has copied. */
static __always_inline uint64_t copy_span(uint8_t *to, const struct python_span *span,
					  uint32_t limit)
{
	uint64_t size = BOUNDED(span->size, limit);

	return bpf_probe_read_user(to, size, (void *)span->data) ? 0 : size;
}

/* @max_table must be a constant, as the size of a reservation must. */
static __always_inline bool send_code(struct sample *sample, struct python_walk *walk,
				      uint32_t max_table)
{
	struct code_record *record = bpf_ringbuf_reserve(
		&ring, sizeof(*record) + MAX_CODE_NAME + MAX_CODE_FILE + max_table, 0);

	if (!record)
		return false;

	uint64_t name = copy_span(record->bytes, &walk->name, MAX_CODE_NAME);
	uint64_t file = copy_span(record->bytes + name, &walk->file, MAX_CODE_FILE);

	record->header = (struct record_header){ RECORD_CODE, sample->generation, walk->code_id };
	record->name = (struct code_text){ name, walk->name.character_size };
	record->file = (struct code_text){ file, walk->file.character_size };
	record->table_size = copy_span(record->bytes + name + file, &walk->table, max_table);
	record->first_line = walk->first_line;
	bpf_ringbuf_submit(record, wake_if_filling());
	return true;
}

GLOBAL int announce_code(struct sample *sample, struct python_walk *walk)
{
	if (!sample || !walk)
		return false;

	uint64_t *slot = announced_slot(walk->code_id);
	bool is_sent;

	if (!slot || *slot == walk->code_id)
		return true;
	if (walk->table.size <= MAX_CODE_TABLE / 128)
		is_sent = send_code(sample, walk, MAX_CODE_TABLE / 128);
	else if (walk->table.size <= MAX_CODE_TABLE / 16)
		is_sent = send_code(sample, walk, MAX_CODE_TABLE / 16);
	else
		is_sent = send_code(sample, walk, MAX_CODE_TABLE);
	if (is_sent)
		*slot = walk->code_id;
	return is_sent;
}

/*
 * Sets walk->code_id, and sees to it that user space knows it. An address alone would not do for an
 * id: code that is compiled in a loop gets the same one each time, and so do its strings.
 */
GLOBAL int identify_code(struct sample *sample, struct python_walk *walk, uint64_t code)
{
	if (!sample || !walk)
		return false;
	if (code && code == walk->code)
		return true;

	const struct cpython_layout *layout = &walk->build.layout;
	union python_object *fields = &walk->code_fields;

	if (!read_object(fields, code, layout->code_size) ||
	    fields->words[CPYTHON_OBJECT_TYPE / 8] != walk->loop + walk->build.code_type)
		return false;
	walk->code = code;
	walk->first_line = (int32_t)python_field(fields, ints, layout->code_first_line);
	find_span(walk, &walk->name, python_field(fields, words, layout->code_name));
	find_span(walk, &walk->file, python_field(fields, words, layout->code_file));
	find_span(walk, &walk->table, python_field(fields, words, layout->code_table));

	uint64_t id = hash_word(hash_word(walk->salt, code), walk->first_line);

	walk->code_id = hash_word(hash_word(hash_word(id, walk->name.hash), walk->file.hash),
				  walk->table.hash);
	return announce_code(sample, walk);
}
