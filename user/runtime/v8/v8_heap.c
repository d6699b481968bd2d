// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/v8/v8_heap.h"

#include "base/text.h"
#include "base/util.h"

/* The tables of the largest functions have some hundreds of kilobytes. */
#define MAX_COPY (4 * MIB)

#define NO_TYPE UINT16_MAX

/* A string's type is below 128, and has its form and its width in its lowest bits. */
#define STRING_TYPES	128
#define STRING_FORM	7
#define STRING_ONE_BYTE 8
#define STRING_UNCACHED 16 /* an external string that has no pointer to its characters */

enum string_form {
	FORM_SEQUENTIAL = 0,
	FORM_CONS = 1, /* two others, one after the other */
	FORM_EXTERNAL = 2,
	FORM_SLICED = 3, /* a part of another, from an offset */
	FORM_THIN = 5,	 /* the same as another */
};

/* What follows a string's length depends on its form. */
#define STRING_FIRST  16
#define STRING_SECOND 24

/* A flattened string can lead to a thin one, and a slice of that. */
#define MAX_HOPS 4

/* A name is made of one piece for each part, as in a.b.c. */
#define MAX_PIECES 64

struct v8_word {
	uint64_t address, value;
};

void v8_heap_deinit(struct v8_heap *heap)
{
	vector_deinit(&heap->words);
}

bool v8_heap_is_unchanged(const struct v8_heap *heap)
{
	struct process_memory now = { heap->memory->fd, .cache = &(struct memory_cache){} };

	vector_for_each(word, &heap->words)
		if (process_memory_word(&now, word->address) != word->value)
			return false;
	return !heap->has_failed;
}

uint64_t v8_word(struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	if (!object)
		return 0;

	struct v8_word word = { object + offset,
				process_memory_word(heap->memory, object + offset) };

	if (vector_push(&heap->words, word))
		heap->has_failed = true;
	return word.value;
}

uint64_t v8_pointer(struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return v8_object(v8_word(heap, object, offset));
}

uint64_t v8_element(struct v8_heap *heap, uint64_t array, uint64_t index)
{
	if (index >= (uint32_t)v8_smi(v8_word(heap, array, V8_LENGTH)))
		return 0;
	return v8_word(heap, array, V8_ELEMENTS + index * sizeof(uint64_t));
}

/* During a collection, an object that has been copied has its new address in place of its map. */
static uint16_t type_of(struct v8_heap *heap, uint64_t object)
{
	uint64_t first = v8_word(heap, object, 0);
	uint64_t map = v8_object(first) ?: v8_pointer(heap, first, 0);
	uint16_t type;

	return map && process_memory_read(heap->memory, &type, sizeof(type), map + V8_MAP_TYPE) ?
		       type :
		       NO_TYPE;
}

bool v8_is(struct v8_heap *heap, uint64_t object, enum v8_constant type)
{
	return type_of(heap, object) == heap->v8->constants[type];
}

/* What is not read word by word is not checked later, so it must not come from an old block. */
struct cursor v8_copy(const struct process_memory *memory, uint64_t address, uint64_t size,
		      byte_vector *copy)
{
	copy->count = 0;
	if (size > MAX_COPY || vector_extend(copy, size) ||
	    !process_memory_read(UNCACHED(memory), copy->items, size, address))
		size = 0;
	return cursor_over(copy->items, size);
}

struct cursor v8_bytes(struct v8_heap *heap, uint64_t object, byte_vector *copy)
{
	if (!v8_is(heap, object, TYPE_TRUSTED_BYTES) && !v8_is(heap, object, TYPE_BYTES))
		return cursor_over(NULL, 0);
	return v8_copy(heap->memory, object + V8_ELEMENTS,
		       (uint32_t)v8_smi(v8_word(heap, object, V8_LENGTH)), copy);
}

static uint32_t length_of(struct v8_heap *heap, uint64_t string)
{
	return v8_word(heap, string, V8_STRING_HASH) >> 32;
}

struct v8_span v8_string_span(struct v8_heap *heap, uint64_t string)
{
	uint64_t length = length_of(heap, string), skipped = 0;

	for (int hops = 0; hops < MAX_HOPS; hops++) {
		uint16_t type = type_of(heap, string);
		uint32_t width = type & STRING_ONE_BYTE ? 1 : 2;

		heap->has_failed |= string && type == NO_TYPE;
		if (type >= STRING_TYPES || skipped + length > length_of(heap, string))
			break;
		switch (type & STRING_FORM) {
		case FORM_SEQUENTIAL:
			return (struct v8_span){ string + STRING_FIRST + skipped * width, length,
						 width };
		case FORM_EXTERNAL:
			if (type & STRING_UNCACHED)
				return (struct v8_span){};
			return (struct v8_span){ v8_word(heap, string, STRING_SECOND) +
							 skipped * width,
						 length, width };
		case FORM_SLICED:
			skipped += (uint32_t)v8_smi(v8_word(heap, string, STRING_SECOND));
			break;
		default: /* a thin string, or a cons string whose first part may be all of it */
			break;
		}
		string = v8_pointer(heap, string, STRING_FIRST);
	}
	return (struct v8_span){};
}

bool v8_span_read(const struct process_memory *memory, struct v8_span span, uint32_t first,
		  uint32_t count, uint16_t *units)
{
	if (!process_memory_read(UNCACHED(memory), units, (size_t)count * span.width,
				 span.data + (uint64_t)first * span.width))
		return false;
	for (size_t i = span.width == 1 ? count : 0; i--;)
		units[i] = ((const uint8_t *)units)[i];
	return true;
}

/* Returns how many code units it has written, or 0 if a piece cannot be read. */
static size_t read_units(struct v8_heap *heap, uint64_t string, uint16_t *units, size_t room)
{
	uint64_t waiting[MAX_PIECES] = { string };
	size_t count = 0;

	for (size_t left = 1, pieces = 1; left && count < room;) {
		uint64_t piece = waiting[--left];
		uint16_t type = type_of(heap, piece);

		if (type < STRING_TYPES && (type & STRING_FORM) == FORM_CONS) {
			if (++pieces > MAX_PIECES)
				return 0;
			waiting[left++] = v8_pointer(heap, piece, STRING_SECOND);
			waiting[left++] = v8_pointer(heap, piece, STRING_FIRST);
			continue;
		}

		struct v8_span span = v8_string_span(heap, piece);
		size_t wanted = MIN(span.length, room - count);

		if (!span.width || !v8_span_read(heap->memory, span, 0, wanted, units + count))
			return 0;
		count += wanted;
	}
	return count;
}

bool v8_string_text(struct v8_heap *heap, uint64_t string, char *text, size_t size)
{
	uint16_t units[MAX_SOURCE_TEXT];
	size_t count = read_units(heap, string, units, ARRAY_SIZE(units)), used = 0;

	for (size_t i = 0; i < count && used + MAX_CHARACTER_SIZE < size; i++) {
		uint32_t pair = i + 1 < count ? text_join_surrogates(units[i], units[i + 1]) : 0;

		used += text_encode(pair ?: units[i], text + used);
		i += !!pair;
	}
	text[used] = '\0';
	return used;
}
