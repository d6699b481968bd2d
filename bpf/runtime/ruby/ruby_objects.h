/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads Ruby's strings, arrays, classes and tables of lines. Each gives 0 for what it cannot. */
#pragma once

#include "bpf/runtime/ruby/ruby.h"
#include "bpf/shared/runtime_step.h"

/* In the first word of an object. */
#define RUBY_TYPE_MASK 0x1f
#define RUBY_CLASS     0x02
#define RUBY_MODULE    0x03
#define RUBY_STRING    0x05
#define RUBY_ARRAY     0x07

/* The same for the objects that a program cannot see. */
#define RUBY_MEMO_MASK	  0xf01f
#define RUBY_SPECIAL_VARS 0x201a
#define RUBY_METHOD_ENTRY 0x601a
#define RUBY_INSTRUCTIONS 0x701a

/* With this flag, a string's content is elsewhere, and an array's is inside it. */
#define RUBY_PLACE_FLAG 0x2000

/* Every object has at least this much. */
struct ruby_object {
	uint64_t flags, class, words[3];
};

/* Small numbers and the like are no pointers. Reading at one would only waste time. */
static inline uint32_t ruby_read(const void *memory, struct ruby_object *object, uint64_t value)
{
	object->flags = 0;
	if (!(value % sizeof(value)) && value >= 4096)
		runtime_read(memory, object, sizeof(*object), value);
	return object->flags & RUBY_TYPE_MASK;
}

static inline uint64_t ruby_element(const void *memory, uint64_t array, uint64_t index)
{
	struct ruby_object object;

	if (ruby_read(memory, &object, array) != RUBY_ARRAY)
		return 0;
	if (object.flags & RUBY_PLACE_FLAG)
		return runtime_read_word(memory, array + 16 + index * sizeof(array));
	return index < object.words[0] ?
		       runtime_read_word(memory, object.words[2] + index * sizeof(array)) :
		       0;
}

/* A file can be an array of its path and its real path, and then this gives the first. */
static inline void ruby_text(const struct ruby_layout *layout, const void *memory, uint64_t value,
			     struct object_span *span)
{
	struct ruby_object object;

	if (ruby_read(memory, &object, value) == RUBY_ARRAY && object.flags & RUBY_PLACE_FLAG) {
		value = object.words[0];
		ruby_read(memory, &object, value);
	}
	if ((object.flags & RUBY_TYPE_MASK) != RUBY_STRING)
		return;
	*span = (struct object_span){ value + 24, object.words[0], .character_size = 1 };
	if (object.flags & RUBY_PLACE_FLAG) {
		span->data = object.words[1];
	} else if (layout->version == 301) {
		span->data = value + 16;
		span->size = object.flags >> 14 & 31;
	}
}

/* An operator's id is its number. Any other id has four bits of its kind below that. */
#define RUBY_LAST_OPERATOR 0xff

/* The table of symbols has arrays of this many pairs, each with a string first. */
#define RUBY_SYMBOLS_PER_ARRAY 512
#define RUBY_SYMBOL_ARRAYS     16

static inline uint64_t ruby_id_text(const void *memory, uint64_t symbols, uint64_t id)
{
	uint64_t number = id > RUBY_LAST_OPERATOR ? id >> 4 : id;
	uint64_t arrays = runtime_read_word(memory, symbols + RUBY_SYMBOL_ARRAYS);

	return ruby_element(memory, ruby_element(memory, arrays, number / RUBY_SYMBOLS_PER_ARRAY),
			    number % RUBY_SYMBOLS_PER_ARRAY * 2);
}

/* A class with more instance variables than this may go without its name. */
#define MAX_RUBY_VARIABLES 256

/* In 3.1, a class has a hash table of them. An @id of 0 asks for the first. */
static inline uint64_t ruby_variable_by_table(const void *memory, const struct ruby_object *class,
					      uint64_t id)
{
	uint64_t table = runtime_read_word(memory, class->words[1] + 8);
	struct {
		uint64_t count, entries;
	} end;
	struct {
		uint64_t hash, id, value;
	} entry;

	runtime_read(memory, &end, sizeof(end), table + 40);
	for (uint64_t i = 0; i < MAX_RUBY_VARIABLES && i < end.count; i++)
		if (!runtime_read(memory, &entry, sizeof(entry), end.entries + i * sizeof(entry)) ||
		    entry.id == id || !id)
			return entry.value;
	return 0;
}

/* In 3.2 it has an array. Its shape names the last variable, and leads to the shape before. */
static inline uint64_t ruby_variable_by_shape(const void *memory, const struct ruby_object *class,
					      uint64_t shapes, uint64_t id)
{
	struct {
		uint64_t edges, id;
		uint32_t count, capacity, type, parent;
	} shape = { .count = 1, .parent = class->flags >> 32 };

	for (int i = 0; i < MAX_RUBY_VARIABLES && shape.id != id && shape.count; i++)
		runtime_read(memory, &shape, sizeof(shape), shapes + shape.parent * sizeof(shape));
	if (shape.id != id || !shape.count)
		return 0;
	return runtime_read_word(memory, class->words[2] + (shape.count - 1) * sizeof(id));
}

/*
 * An index gives the rank of each word of code among those that begin a line's entry. The ranks of
 * the first 54 words take 7 bits each, nine to a word. Each further 512 words have a block.
 */
#define RUBY_DIRECT_RANKS 54

struct ruby_rank_block {
	uint64_t rank;	/* before the block, in the low half */
	uint64_t ranks; /* in the block before each of its later bitmaps, in 9 bits */
	uint64_t bitmaps[8];
};

static inline uint32_t ruby_rank(const void *memory, uint64_t index, uint64_t word)
{
	struct ruby_rank_block *block;
	uint64_t head[2];

	if (word < RUBY_DIRECT_RANKS)
		return runtime_read_word(memory, index + word / 9 * 8) >> word % 9 * 7 & 0x7f;
	word -= RUBY_DIRECT_RANKS;
	index += RUBY_DIRECT_RANKS / 9 * sizeof(word) + word / 512 * sizeof(*block);

	uint64_t nth = word % 512 / 64;
	uint64_t bitmap = runtime_read_word(memory, index + sizeof(head) + nth * sizeof(bitmap));

	runtime_read(memory, head, sizeof(head), index);
	return (uint32_t)head[0] + (nth ? head[1] >> 9 * (nth - 1) & 0x1ff : 0) +
	       __builtin_popcountll(bitmap << (63 - word % 64));
}
