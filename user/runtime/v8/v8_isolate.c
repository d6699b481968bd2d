// SPDX-License-Identifier: BSD-2-Clause
/*
 * The header of an object's page leads to its isolate's Heap. The Heap is a part of the Isolate,
 * and one of its first fields points to the Isolate's start. There follow the roots, one of which
 * is the list of scripts.
 */
#include "user/runtime/v8/v8_isolate.h"

#include "base/clock.h"
#include "base/util.h"
#include "user/runtime/v8/v8_notes.h"

#define HEAP_PAGE_SIZE (256 * KIB)

/* In words: how far into the Heap and the Isolate those two are looked for. */
#define MAX_HEAP_FIELDS 128
#define MAX_ROOTS	2048

#define MAX_ISOLATE_SIZE (256 * KIB)

/* A WeakArrayList has a capacity, then a length, and then its elements. */
#define LIST_LENGTH   16
#define LIST_ELEMENTS 24

/* The list also has the holes that dead scripts have left. */
#define MAX_SCRIPTS (1 << 22)

static uint64_t heap_of(const struct v8 *v8, const struct process_memory *memory, uint64_t object)
{
	uint64_t page = object & -HEAP_PAGE_SIZE;

	if (v8->layout.page_header)
		page = process_memory_word(memory, page + v8->layout.page_header);
	return process_memory_word(memory, page + v8->layout.page_heap);
}

/* The first elements are scripts of Node.js itself, most of which never die. */
static bool is_script_list(const struct v8 *v8, const struct process_memory *memory, uint64_t list)
{
	CLEANUP(v8_heap_deinit) struct v8_heap heap = { v8, .memory = memory };
	uint64_t capacity = v8_word(&heap, list, V8_LENGTH);
	uint64_t length = v8_word(&heap, list, LIST_LENGTH);

	if (!v8_is_smi(capacity) || !v8_is_smi(length) || length > capacity)
		return false;
	for (int64_t i = 0; i < MIN(v8_smi(length), 16); i++) {
		uint64_t element = v8_word(&heap, list, LIST_ELEMENTS + i * sizeof(element));

		if (element % 4 == V8_WEAK_TAG && v8_is(&heap, v8_object(element), TYPE_SCRIPT))
			return true;
	}
	return false;
}

/* An Isolate has the address of its builtins, which begin as those in the file do. */
static bool is_isolate(const struct v8 *v8, const struct process_memory *memory, uint64_t address)
{
	uint64_t builtins = process_memory_word(memory, address + v8->layout.isolate_builtins);

	return process_memory_word(memory, builtins) == process_memory_word(memory, v8->builtins);
}

/* How far before the Heap the pointer to the list is, or 0. */
static uint64_t find_root(const struct v8 *v8, const struct process_memory *memory, uint64_t heap)
{
	uint64_t distance = 0;

	for (uint64_t i = 0; !distance && i < MAX_HEAP_FIELDS; i++) {
		uint64_t field = process_memory_word(memory, heap + i * sizeof(field));

		if (heap - field < MAX_ISOLATE_SIZE && is_isolate(v8, memory, field))
			distance = heap - field;
	}
	for (int i = 0; i < MAX_ROOTS && distance > sizeof(heap); i++, distance -= sizeof(heap))
		if (is_script_list(v8, memory,
				   v8_object(process_memory_word(memory, heap - distance))))
			return distance;
	return 0;
}

/* The count grows before a collection frees or moves anything. */
static uint64_t unchanged_since(const struct v8_heap *heap, uint64_t address)
{
	struct noted_heap *known =
		&v8_notes.heaps[hash_word(0, address) % ARRAY_SIZE(v8_notes.heaps)];
	uint32_t count;

	if (!process_memory_read(UNCACHED(heap->memory), &count, sizeof(count),
				 address + heap->v8->layout.heap_collections))
		return UINT64_MAX;
	if (known->address != address || known->count != count)
		*known = (struct noted_heap){ address, count, count ? kernel_clock_ns() : 0 };
	return known->since;
}

bool v8_isolate_has_kept(struct v8_heap *heap, uint64_t object, uint64_t time)
{
	return unchanged_since(heap, heap_of(heap->v8, heap->memory, object)) <= time;
}

struct v8_scripts v8_isolate_scripts(struct v8_heap *heap, uint64_t object)
{
	uint64_t owner = heap_of(heap->v8, heap->memory, object);

	unchanged_since(heap, owner);
	v8_notes.scripts_root = v8_notes.scripts_root ?: find_root(heap->v8, heap->memory, owner);

	uint64_t list =
		v8_notes.scripts_root ? v8_pointer(heap, owner - v8_notes.scripts_root, 0) : 0;
	uint32_t count = v8_smi(process_memory_word(heap->memory, list + LIST_LENGTH));

	return (struct v8_scripts){ list + LIST_ELEMENTS,
				    list && count <= MAX_SCRIPTS ? count : 0 };
}
