// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/interpreted_copy.h"

#include "base/util.h"

/* No function can be at this address. */
#define STACK_ID 1

static size_t padded_size(const struct code_record *code)
{
	return roundup(code_record_size(code), sizeof(uint64_t));
}

void interpreted_copy_clear(struct interpreted_copy *copy)
{
	copy->stack.header = (struct record_header){ RECORD_INTERPRETED, .id = STACK_ID };
	copy->stack.depth = 0;
	hashmap_deinit(&copy->ids);
	vector_deinit(&copy->codes);
}

/* Copies to *@end, and moves that on. */
static struct code_text copy_span(uint8_t **end, const struct process_memory *memory,
				  const struct object_span *span, size_t limit)
{
	size_t size = MIN(span->size, limit);

	size = process_memory_read(memory, *end, size, span->data) ? size : 0;
	*end += size;
	return (struct code_text){ size, span->character_size };
}

int interpreted_copy_add(struct interpreted_copy *copy, const struct process_memory *memory,
			 uint64_t code, const struct code_objects *objects,
			 const struct code_spans *spans)
{
	static union {
		struct code_record record;
		char room[sizeof(struct code_record) + MAX_CODE_TEXTS + MAX_CODE_TABLE];
	} new;
	struct code_record *record = &new.record;
	uint8_t *end = record->bytes;

	record->header = (struct record_header){ RECORD_CODE, .id = code };
	record->first_line = objects->first_line;
	record->kind = objects->kind;
	record->scope = copy_span(&end, memory, &spans->scope, MAX_CODE_NAME);
	record->name = copy_span(&end, memory, &spans->name, MAX_CODE_NAME);
	record->file = copy_span(&end, memory, &spans->file, MAX_CODE_FILE);

	const uint8_t *table = end;

	copy_span(&end, memory, &spans->table, MAX_CODE_TABLE);
	record->table_size = end - table;
	if (copy->codes.count + padded_size(record) > MAX_COPIED_CODE)
		return -E2BIG;
	return hashmap_put(&copy->ids, code, 0) ?:
		       vector_splice(&copy->codes, copy->codes.count, 0, &*new.room,
				     padded_size(record));
}

int interpreted_copy_write(const struct interpreted_copy *copy, char_vector *message)
{
	return vector_splice(message, message->count, 0, (const char *)&copy->stack, interpreted_stack_size(copy->stack.depth)) ?:
		       vector_splice(message, message->count, 0, copy->codes.items,
				     copy->codes.count);
}

const struct interpreted_stack *interpreted_copy_take_stack(struct cursor *message, size_t *size)
{
	const struct interpreted_stack *stack = (const void *)message->at;

	if (message->left < offsetof(struct interpreted_stack, frames) ||
	    stack->header.type != RECORD_INTERPRETED || stack->header.id != STACK_ID ||
	    stack->status >= STACK_STATUSES || stack->depth > MAX_INTERPRETED_FRAMES)
		return NULL;
	*size = interpreted_stack_size(stack->depth);
	return cursor_skip(message, *size);
}

const struct code_record *interpreted_copy_take_code(struct cursor *message, size_t *size)
{
	const struct code_record *code = (const void *)message->at;

	if (message->left < sizeof(*code) || code->header.type != RECORD_CODE ||
	    MAX(code->scope.size, code->name.size) > MAX_CODE_NAME ||
	    code->file.size > MAX_CODE_FILE || code->table_size > MAX_CODE_TABLE)
		return NULL;
	*size = padded_size(code);
	return cursor_skip(message, *size);
}
