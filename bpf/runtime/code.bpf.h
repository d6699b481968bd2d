/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Copies the names and line tables of an interpreter's functions, and gives each function an id.
 * That happens at the sample, because a function or its process may be gone a moment later.
 */
#pragma once

#include "bpf/runtime/program.bpf.h"

static inline bool runtime_read(const void *memory, void *to, uint64_t size, uint64_t address)
{
	(void)memory;
	return !read_user(to, size, address);
}

/* Content is hashed a block at a time, in several lanes that the processor can overlap. */
#define HASHED_BLOCK 512
#define HASH_LANES   4
#define HASHED_GROUP (HASH_LANES * sizeof(uint64_t))

/* A walk runs with interrupts off, so it ends after hashing this many blocks, or 1 MiB. */
#define MAX_HASHED_BLOCKS 2048

/* Recursion comes back to the same few functions, whose ids a walk therefore keeps. */
#define RECENT_CODES 16

/* An object's content, and a hash of it. */
struct hashed_span {
	uint64_t object;
	struct object_span content;
	uint64_t hash;
	uint32_t unhashed; /* how many bytes from its start the hash has yet to cover */
};

/* The walk in hand. */
struct interpreter_walk {
	struct interpreter interpreter;
	uint64_t salt, hash;

	uint64_t recent_codes[RECENT_CODES], recent_ids[RECENT_CODES];
	uint64_t blocks_hashed, block[HASHED_BLOCK / sizeof(uint64_t)];

	/* The code that was met last. */
	uint64_t code_id;
	struct code_objects objects;
	struct hashed_span scope, name, file, table;

	struct interpreted_stack stack;
};

/* Adds the last of the blocks that are left to the hash. Returns false if there is none to add. */
GLOBAL int hash_block(struct interpreter_walk *walk, struct hashed_span *span)
{
	if (!walk || !span || !span->unhashed)
		return false;

	uint32_t offset = (span->unhashed - 1) / HASHED_BLOCK * HASHED_BLOCK;
	uint64_t size = BOUNDED(span->unhashed - offset, HASHED_BLOCK), lanes[HASH_LANES] = {};
	uint64_t last_group = BOUNDED((size - 1) / HASHED_GROUP, HASHED_BLOCK / HASHED_GROUP - 1);

	__builtin_memset(&walk->block[last_group * HASH_LANES], 0, HASHED_GROUP);
	read_user(walk->block, size, span->content.data + offset);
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

/* Functions often share a file, so the span may be that of @object already. */
GLOBAL int find_span(struct interpreter_walk *walk, struct hashed_span *span, uint64_t object)
{
	if (!walk || !span || span->object == object)
		return 0;

	struct object_span *content = &span->content;

	span->object = object;
	*content = (struct object_span){};
	if (object)
		interpreter_read_span(&walk->interpreter, NULL, object, content);
	span->hash =
		hash_word(hash_word(content->size, content->character_size), content->own_hash);
	span->unhashed = content->has_own_hash ? 0 : content->size;
	return 0;
}

/* Returns a hash of the first @limit bytes, which must be a constant, of the object's content. */
static __always_inline uint64_t hash_span(struct interpreter_walk *walk, struct hashed_span *span,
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
static __always_inline uint64_t copy_span(uint8_t *to, const struct hashed_span *span,
					  uint32_t limit)
{
	uint64_t size = BOUNDED(span->content.size, limit);

	return read_user(to, size, span->content.data) ? 0 : size;
}

static __always_inline uint64_t copy_text(uint8_t *to, struct code_text *text,
					  const struct hashed_span *span, uint32_t limit)
{
	uint64_t size = copy_span(to, span, limit);

	*text = (struct code_text){ size, span->content.character_size };
	return size;
}

/* @max_table must be a constant, as the size of a reservation must. */
static __always_inline bool send_code(struct sample *sample, struct interpreter_walk *walk,
				      uint32_t max_table)
{
	struct code_record *record =
		reserve_record(sample, sizeof(struct code_record) + MAX_CODE_TEXTS + max_table);

	if (!record)
		return false;

	uint8_t *end = record->bytes;

	record->header = (struct record_header){ RECORD_CODE, sample->generation, walk->code_id };
	end += copy_text(end, &record->scope, &walk->scope, MAX_CODE_NAME);
	end += copy_text(end, &record->name, &walk->name, MAX_CODE_NAME);
	end += copy_text(end, &record->file, &walk->file, MAX_CODE_FILE);
	record->table_size = copy_span(end, &walk->table, max_table);
	record->first_line = walk->objects.first_line;
	record->kind = walk->objects.kind;
	bpf_ringbuf_submit(record, wake_if_filling());
	return true;
}

GLOBAL int announce_code(struct sample *sample, struct interpreter_walk *walk)
{
	if (!sample || !walk)
		return false;

	uint64_t *slot = announced_slot(walk->code_id);
	bool is_sent;

	if (!slot || *slot == walk->code_id)
		return true;
	if (walk->table.content.size <= MAX_CODE_TABLE / 128)
		is_sent = send_code(sample, walk, MAX_CODE_TABLE / 128);
	else if (walk->table.content.size <= MAX_CODE_TABLE / 16)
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
GLOBAL int identify_code(struct sample *sample, struct interpreter_walk *walk, uint64_t code)
{
	if (!sample || !walk || walk->blocks_hashed > MAX_HASHED_BLOCKS)
		return false;

	uint64_t recent = hash_word(0, code) % RECENT_CODES;

	walk->code_id = walk->recent_ids[recent];
	if (code == walk->recent_codes[recent])
		return true;

	struct code_objects *objects = &walk->objects;

	*objects = (struct code_objects){};
	if (!interpreter_read_code(&walk->interpreter, NULL, code, objects))
		return false;

	uint64_t id = hash_word(walk->salt, (uint64_t)objects->first_line << 32 | objects->kind);

	id = hash_word(id, hash_span(walk, &walk->scope, objects->scope, MAX_CODE_NAME));
	id = hash_word(id, hash_span(walk, &walk->name, objects->name, MAX_CODE_NAME));
	id = hash_word(id, hash_span(walk, &walk->file, objects->file, MAX_CODE_FILE));
	id = hash_word(id, hash_span(walk, &walk->table, objects->table, MAX_CODE_TABLE));
	walk->recent_codes[recent] = code;
	walk->recent_ids[recent] = walk->code_id = id;
	return announce_code(sample, walk);
}

/* Between two samples, any object can have given its address to another. */
static inline void forget_codes(struct interpreter_walk *walk)
{
	__builtin_memset(walk->recent_codes, 0, sizeof(walk->recent_codes));
	walk->scope.object = walk->name.object = UINT64_MAX;
	walk->file.object = walk->table.object = UINT64_MAX;
	walk->blocks_hashed = 0;
}
