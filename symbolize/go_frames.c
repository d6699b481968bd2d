// SPDX-License-Identifier: BSD-2-Clause
#include "symbolize/go_frames.h"

#include <errno.h>

#include "base/elf/go_table.h"
#include "base/util.h"

/*
 * A chain of inlined calls is read from the inside out, so it must fit here even if it is then cut.
 */
#define MAX_CHAIN_LENGTH 1024

/* A frame, before its strings have been read. */
struct link {
	uint32_t name, start_line;
	uint32_t offset; /* of the instruction that has its file and line */
};

/* Neighbouring addresses mostly have the same outer frames, so each depth keeps its strings. */
struct strings {
	bool has_name, has_file;
	uint32_t name_key, unit_key, file_key;
	char name[GO_STRING_SIZE], file[GO_STRING_SIZE];
};

struct reader {
	struct go_table *table;

	size_t function_index;
	struct go_function function;
	go_runs runs[GO_VALUE_KINDS]; /* all empty if the function cannot be read */

	struct link chain[MAX_CHAIN_LENGTH];	      /* innermost first */
	struct strings strings[MAX_INLINE_DEPTH];     /* outermost first */
	struct source_frame frames[MAX_INLINE_DEPTH]; /* innermost first */
};

static int enter_function(struct reader *reader, size_t index)
{
	if (index == reader->function_index)
		return 0;
	reader->function_index = index;

	bool is_go = go_table_function(reader->table, index, &reader->function);

	for (enum go_value_kind kind = 0; kind < GO_VALUE_KINDS; kind++) {
		reader->runs[kind].count = 0;
		if (is_go &&
		    go_table_runs(reader->table, &reader->function, kind, &reader->runs[kind]))
			return -ENOMEM;
	}
	return 0;
}

static int32_t value_at(const struct reader *reader, enum go_value_kind kind, uint32_t offset)
{
	const struct go_run *run = go_runs_find(&reader->runs[kind], offset);

	return run ? run->value : -1;
}

/* Returns the length of the chain, or 0 if the inline tree is damaged. */
static size_t follow_chain(struct reader *reader, uint32_t offset)
{
	const struct go_function *function = &reader->function;
	const go_runs *calls = &reader->runs[GO_INLINED_CALL];
	int32_t callee = INT32_MAX;

	for (size_t length = 0; length < MAX_CHAIN_LENGTH; length++) {
		int32_t index = value_at(reader, GO_INLINED_CALL, offset);
		struct go_inlined_call call;

		if (function->values[GO_INLINED_CALL] && !go_runs_find(calls, offset))
			return 0;
		if (index < 0) {
			reader->chain[length] =
				(struct link){ function->name, function->start_line, offset };
			return length + 1;
		}
		/* A caller comes before its callees in the tree. */
		if (index >= callee ||
		    !go_table_inlined_call(reader->table, function, index, &call))
			return 0;
		reader->chain[length] = (struct link){ call.name, call.start_line, offset };
		offset = call.call_offset;
		callee = index;
	}
	return 0;
}

static const char *read_name(const struct reader *reader, uint32_t name, struct strings *strings)
{
	if (!strings->has_name || strings->name_key != name)
		strings->has_name = go_table_name(reader->table, name, strings->name);
	strings->name_key = name;
	return strings->has_name ? strings->name : NULL;
}

static const char *read_file(const struct reader *reader, int32_t file, struct strings *strings)
{
	uint32_t unit = reader->function.unit;

	if (file < 0)
		return NULL;
	if (!strings->has_file || strings->unit_key != unit || strings->file_key != (uint32_t)file)
		strings->has_file = go_table_file(reader->table, unit, file, strings->file);
	strings->unit_key = unit;
	strings->file_key = file;
	return strings->has_file ? strings->file : NULL;
}

/* These two return the number of frames, or 0 if any frame has no name. */
static size_t frames_with_source(struct reader *reader, uint32_t offset)
{
	size_t length = follow_chain(reader, offset), count = MIN(length, MAX_INLINE_DEPTH);

	for (size_t depth = 0; depth < count; depth++) {
		const struct link *link = &reader->chain[length - 1 - depth];
		struct source_frame *frame = &reader->frames[count - 1 - depth];
		struct strings *strings = &reader->strings[depth];
		int32_t line = value_at(reader, GO_LINE, link->offset);

		frame->name = read_name(reader, link->name, strings);
		frame->file = read_file(reader, value_at(reader, GO_FILE, link->offset), strings);
		frame->line = frame->file && line > 0 ? line : 0;
		frame->start_line = link->start_line;
		if (!frame->name)
			return 0;
	}
	return count;
}

static size_t frame_with_name(struct reader *reader)
{
	const char *name = read_name(reader, reader->function.name, &reader->strings[0]);

	reader->frames[0] = (struct source_frame){ .name = name };
	return name ? 1 : 0;
}

/* Returns the number of frames, or -ENOMEM. */
static int find_frames(struct reader *reader, uint64_t address)
{
	size_t index;

	if (!go_table_search(reader->table, address, &index))
		return 0;
	if (enter_function(reader, index))
		return -ENOMEM;

	uint32_t offset = address - go_table_start(reader->table, index);

	/* Every instruction has a stack delta. What lies after the last is padding, or not Go's. */
	if (!go_runs_find(&reader->runs[GO_STACK_DELTA], offset))
		return 0;

	/* Without the inlined calls, a line could belong to another function than the named one. */
	size_t count = frames_with_source(reader, offset);

	return (int)(count ?: frame_with_name(reader));
}

static int report(struct reader *reader, const struct code_address *addresses, size_t count,
		  source_frames_fn *found, void *context)
{
	int err = 0;

	for (size_t i = 0; !err && i < count; i++) {
		int frames = find_frames(reader, addresses[i].address);

		err = frames > 0 ? found(context, i, reader->frames, frames) : frames;
	}
	return err;
}

int go_frames(const struct elf_file *elf, const struct code_address *addresses, size_t count,
	      source_frames_fn *found, void *context)
{
	struct go_table *table;
	int err = go_table_open(elf, &table);

	if (!table)
		return err;

	AUTO_FREE struct reader *reader = calloc(1, sizeof(*reader));

	if (!reader) {
		go_table_close(table);
		return -ENOMEM;
	}
	reader->table = table;
	reader->function_index = SIZE_MAX;
	err = report(reader, addresses, count, found, context);

	for (size_t kind = 0; kind < GO_VALUE_KINDS; kind++)
		vector_deinit(&reader->runs[kind]);
	go_table_close(table);
	return err;
}
