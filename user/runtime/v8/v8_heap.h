/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads V8's heap while the collector changes it.
 *
 * The collector can move an object between the read of a pointer and the read of what it points to.
 * So a reader notes each word that it has read. If all of them are still the same at the end,
 * nothing has moved, and the result holds. What cannot be read is 0.
 */
#pragma once

#include "base/cursor.h"
#include "bpf/runtime/v8/v8.h"
#include "user/runtime/runtime.h"

#define V8_WEAK_TAG 3

/* A script's weak array of its functions. */
#define V8_SCRIPT_FUNCTIONS 88

/* The first two are the owner's to set. */
struct v8_heap {
	const struct v8 *v8;
	const struct process_memory *memory;
	VECTOR(struct v8_word) words;
	bool has_failed; /* a word could not be noted, or what should be an object was none */
};

void v8_heap_deinit(struct v8_heap *heap);

/* Reads all the words again, and says whether they are as they were and nothing has failed. */
bool v8_heap_is_unchanged(const struct v8_heap *heap);

uint64_t v8_word(struct v8_heap *heap, uint64_t object, uint64_t offset);

/* The object that a field points to, strongly or weakly, or 0. */
uint64_t v8_pointer(struct v8_heap *heap, uint64_t object, uint64_t offset);

/* An array's element, or 0 if it has none at @index. */
uint64_t v8_element(struct v8_heap *heap, uint64_t array, uint64_t index);

bool v8_is(struct v8_heap *heap, uint64_t object, enum v8_constant type);

/* Copies an array of bytes. The cursor is empty if @object is none, and lasts as long as @copy. */
struct cursor v8_bytes(struct v8_heap *heap, uint64_t object, byte_vector *copy);

/* The same for @size bytes outside the heap. */
struct cursor v8_copy(const struct process_memory *memory, uint64_t address, uint64_t size,
		      byte_vector *copy);

/* The characters of a string that is in one piece. */
struct v8_span {
	uint64_t data;
	uint32_t length, width;
};

/* The span is empty if @string is none, or is in several pieces. */
struct v8_span v8_string_span(struct v8_heap *heap, uint64_t string);

/* Copies @count UTF-16 code units, from the one at @first. They must lie within the span. */
bool v8_span_read(const struct process_memory *memory, struct v8_span span, uint32_t first,
		  uint32_t count, uint16_t *units);

/* Writes any string as UTF-8, as far as it fits. Returns false if that leaves @text empty. */
bool v8_string_text(struct v8_heap *heap, uint64_t string, char *text, size_t size);
