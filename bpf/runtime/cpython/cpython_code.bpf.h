/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * CPython's code objects. Their names are read here, at the sample, because the process may be gone
 * a moment later. Every object is checked against its type before it is believed.
 */
#pragma once

#include "bpf/core/announce.bpf.h"
#include "bpf/runtime/cpython/cpython.h"

/* In bytes. Longer ones lose their end. */
#define MAX_CODE_NAME  512
#define MAX_CODE_FILE  1024
#define MAX_CODE_TABLE 65536

/* Content is hashed a block at a time, in several lanes that the processor can overlap. */
#define HASHED_BLOCK 512
#define HASH_LANES   4
#define HASHED_GROUP (HASH_LANES * sizeof(uint64_t))

/* A walk runs with interrupts off, so it ends after hashing this many blocks, or 1 MiB. */
#define MAX_HASHED_BLOCKS 2048

/* Recursion comes back to the same few functions, whose ids a walk therefore keeps. */
#define RECENT_CODES 16

struct python_span {
	uint64_t object, data;
	uint32_t size, character_size; /* 0 if it cannot be read */
	uint64_t hash;
	uint32_t unhashed; /* how many bytes from its start the hash has yet to cover */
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

	uint64_t recent_codes[RECENT_CODES], recent_ids[RECENT_CODES];
	uint64_t blocks_hashed, block[HASHED_BLOCK / sizeof(uint64_t)];

	/* The code that was met last. */
	uint64_t code_id;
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

/* Adds the last of the blocks that are left to the hash. Returns false if there is none to add. */
GLOBAL int hash_block(struct python_walk *walk, struct python_span *span)
{
	if (!walk || !span || !span->unhashed)
		return false;

	uint32_t offset = (span->unhashed - 1) / HASHED_BLOCK * HASHED_BLOCK;
	uint64_t size = BOUNDED(span->unhashed - offset, HASHED_BLOCK), lanes[HASH_LANES] = {};
	uint64_t last_group = BOUNDED((size - 1) / HASHED_GROUP, HASHED_BLOCK / HASHED_GROUP - 1);

	__builtin_memset(&walk->block[last_group * HASH_LANES], 0, HASHED_GROUP);
	bpf_probe_read_user(walk->block, size, (void *)(span->data + offset));
	for (uint64_t i = 0;
	     i < HASHED_BLOCK / HASHED_GROUP && i * HASHED_GROUP < span->unhashed - offset; i++)
		for (int lane = 0; lane < HASH_LANES; lane++)
			lanes[lane] = hash_word(lanes[lane], walk->block[i * HASH_LANES + lane]);
	for (int lane = 0; lane < HASH_LANES; lane++)
		span->hash = hash_word(span->hash, lanes[lane]);
	span->unhashed = offset;
	walk->blocks_hashed++;
	return true;
}

/* Finds the content of the str or bytes at @object. Python has often hashed that already. */
GLOBAL int find_span(struct python_walk *walk, struct python_span *span, uint64_t object)
{
	uint64_t head[CPYTHON_STRING_STATE / 8 + 1];

	if (!walk || !span || span->object == object)
		return 0;
	*span = (struct python_span){ .object = object };
	if (bpf_probe_read_user(head, sizeof(head), (void *)object))
		return 0;

	uint64_t type = head[CPYTHON_OBJECT_TYPE / 8] - walk->loop;
	uint64_t own_hash = head[CPYTHON_OBJECT_HASH / 8];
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
	span->hash = hash_word(hash_word(span->size, span->character_size), own_hash);
	span->unhashed = own_hash == CPYTHON_NO_HASH ? span->size : 0;
	return 0;
}

/* Returns a hash of the first @limit bytes, which must be a constant, of the object's content. */
static __always_inline uint64_t hash_span(struct python_walk *walk, struct python_span *span,
					  uint64_t object, uint32_t limit)
{
	find_span(walk, span, object);
	span->unhashed = span->unhashed < limit ? span->unhashed : limit;
	for (uint32_t i = 0; i < limit / HASHED_BLOCK; i++)
		if (!hash_block(walk, span))
			break;
	return span->hash;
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
	const uint64_t size =
		sizeof(struct code_record) + MAX_CODE_NAME + MAX_CODE_FILE + max_table;
	struct code_record *record =
		is_in_ring_reserve(size) ? NULL : bpf_ringbuf_reserve(&ring, size, 0);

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
 * Sets walk->code_id, and sees to it that user space knows it. The id covers all that is sent. An
 * address would not do: code that is compiled in a loop gets the same one each time, and so do its
 * strings.
 */
GLOBAL int identify_code(struct sample *sample, struct python_walk *walk, uint64_t code)
{
	if (!sample || !walk || walk->blocks_hashed > MAX_HASHED_BLOCKS)
		return false;

	uint64_t recent = hash_word(0, code) % RECENT_CODES;

	walk->code_id = walk->recent_ids[recent];
	if (code && code == walk->recent_codes[recent])
		return true;

	const struct cpython_layout *layout = &walk->build.layout;
	union python_object *fields = &walk->code_fields;

	if (!read_object(fields, code, layout->code_size) ||
	    fields->words[CPYTHON_OBJECT_TYPE / 8] != walk->loop + walk->build.code_type)
		return false;
	walk->first_line = (int32_t)python_field(fields, ints, layout->code_first_line);

	uint64_t id = hash_word(walk->salt, walk->first_line);

	id = hash_word(id,
		       hash_span(walk, &walk->name, python_field(fields, words, layout->code_name),
				 MAX_CODE_NAME));
	id = hash_word(id,
		       hash_span(walk, &walk->file, python_field(fields, words, layout->code_file),
				 MAX_CODE_FILE));
	id = hash_word(id,
		       hash_span(walk, &walk->table,
				 python_field(fields, words, layout->code_table), MAX_CODE_TABLE));
	walk->recent_codes[recent] = code;
	walk->recent_ids[recent] = walk->code_id = id;
	return announce_code(sample, walk);
}

/* Between two samples, any object can have given its address to another. */
static inline void forget_codes(struct python_walk *walk)
{
	__builtin_memset(walk->recent_codes, 0, sizeof(walk->recent_codes));
	walk->name.object = walk->file.object = walk->table.object = 0;
	walk->blocks_hashed = 0;
}
