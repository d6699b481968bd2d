// SPDX-License-Identifier: BSD-2-Clause
#include "base/elf/go_table.h"

#include <errno.h>

#include "base/cursor.h"
#include "base/elf/go_module.h"
#include "base/util.h"

/* The index takes 8 bytes for each function, so at most 16 MiB. */
#define MAX_FUNCTIONS (2 * MIB)

/* A list of runs does not state its length. Most take a few bytes, so reads start small. */
#define FIRST_RUNS_SIZE 256
#define MAX_RUNS_SIZE	MIB

/* A run is two 32-bit varints, of up to 5 bytes each. */
#define MAX_RUN_SIZE 10

/* Room for a function's fixed fields, and for more pcdata and funcdata entries than Go uses. */
#define MAX_RECORD_SIZE 256

/* Indexes in the pcdata and funcdata arrays. */
#define PCDATA_INLINED_CALL  2
#define FUNCDATA_INLINE_TREE 3

#define INLINED_CALL_SIZE_GO_1_18 20
#define INLINED_CALL_SIZE_GO_1_20 16

struct index_entry {
	uint32_t code, record;
};

struct go_table {
	const struct elf_file *elf;
	struct go_module module;
	struct index_entry index[]; /* the one after the last has only its code offset */
};

/* Reads @size bytes, or as many as the part has left. The cursor is empty if that fails. */
static struct cursor read_part(const struct go_table *table, enum go_part part, uint64_t offset,
			       void *buffer, size_t size)
{
	const struct go_span *span = &table->module.parts[part];

	if (offset >= span->size)
		return cursor_over(buffer, 0);
	size = MIN(size, span->size - offset);
	if (elf_file_read(table->elf, span->address + offset, buffer, size))
		size = 0;
	return cursor_over(buffer, size);
}

/*
 * The index must be sorted, and its ends must match the moduledata's. This also rejects a program
 * whose linker has split the code into sections and moved them apart.
 */
static bool index_is_sound(const struct go_table *table)
{
	const struct go_module *module = &table->module;
	const GElf_Phdr *segment = elf_file_segment_at(table->elf, module->code_start);

	for (size_t i = 0; i < module->function_count; i++)
		if (table->index[i].code > table->index[i + 1].code)
			return false;
	return segment && segment->p_flags & PF_X && module->code_start < module->code_end &&
	       module->code_end - segment->p_vaddr <= segment->p_filesz &&
	       module->code_start == go_table_start(table, 0) &&
	       module->code_end == go_table_start(table, module->function_count);
}

int go_table_open(const struct elf_file *elf, struct go_table **table)
{
	struct go_module module;
	int err = go_module_find(elf, &module);

	*table = NULL;
	if (err || module.function_count > MAX_FUNCTIONS)
		return err == -ENOMEM ? err : 0;

	size_t size = (module.function_count + 1) * sizeof(struct index_entry);
	AUTO_FREE struct go_table *new = calloc(1, sizeof(*new) + size);

	if (!new)
		return -ENOMEM;
	new->elf = elf;
	new->module = module;
	if (read_part(new, GO_FUNCTIONS, 0, new->index, size).left == size && index_is_sound(new))
		*table = TAKE(new);
	return 0;
}

void go_table_close(struct go_table *table)
{
	free(table);
}

bool go_table_has_inline_trees(const struct go_table *table)
{
	return table->module.function_data;
}

size_t go_table_count(const struct go_table *table)
{
	return table->module.function_count;
}

uint64_t go_table_start(const struct go_table *table, size_t index)
{
	return table->module.text + table->index[index].code;
}

bool go_table_search(const struct go_table *table, uint64_t address, size_t *index)
{
	if (address < table->module.code_start || address >= table->module.code_end)
		return false;
	*index = bisect(i, go_table_count(table), go_table_start(table, i + 1) > address);
	return true;
}

static uint32_t array_item(struct cursor array, size_t index, uint32_t if_absent)
{
	cursor_skip(&array, index * sizeof(uint32_t));

	uint32_t item = cursor_u32(&array);

	return array.failed ? if_absent : item;
}

bool go_table_function(const struct go_table *table, size_t index, struct go_function *function)
{
	const struct index_entry *entry = &table->index[index];
	uint8_t bytes[MAX_RECORD_SIZE];
	struct cursor record = read_part(table, GO_FUNCTIONS, entry->record, bytes, sizeof(bytes));
	uint32_t code = cursor_u32(&record);

	*function = (struct go_function){ .start = go_table_start(table, index),
					  .end = go_table_start(table, index + 1),
					  .name = cursor_u32(&record) };
	cursor_skip(&record, 8); /* about arguments and deferred calls */
	function->values[GO_STACK_DELTA] = cursor_u32(&record);
	function->values[GO_FILE] = cursor_u32(&record);
	function->values[GO_LINE] = cursor_u32(&record);

	uint64_t pcdata_count = cursor_u32(&record);

	function->unit = cursor_u32(&record);
	if (table->module.has_start_lines)
		function->start_line = cursor_u32(&record);
	cursor_skip(&record, 1); /* an id for special functions, which each version renumbers */
	function->flags = cursor_u8(&record);
	cursor_skip(&record, 1);

	uint64_t funcdata_count = cursor_u8(&record);
	struct cursor pcdata = cursor_split(&record, pcdata_count * sizeof(uint32_t));
	struct cursor funcdata = cursor_split(&record, funcdata_count * sizeof(uint32_t));
	uint32_t tree = array_item(funcdata, FUNCDATA_INLINE_TREE, UINT32_MAX);

	function->values[GO_INLINED_CALL] = array_item(pcdata, PCDATA_INLINED_CALL, 0);
	if (tree != UINT32_MAX && table->module.function_data)
		function->inline_tree = table->module.function_data + tree;
	return !record.failed && code == entry->code && function->values[GO_STACK_DELTA];
}

/*
 * Each run is a zigzag-coded change of the value, and a length. Returns 0, -ENOMEM, -EINVAL, or
 * -EAGAIN if @data ends before the runs do.
 */
static int decode_runs(struct cursor data, unsigned int quantum, uint64_t code_size, go_runs *runs)
{
	uint32_t value = UINT32_MAX;

	runs->count = 0;
	for (uint64_t start = 0;;) {
		uint32_t change = cursor_uleb(&data);
		bool is_end = !change && start;
		uint64_t length = is_end ? 0 : (uint64_t)(uint32_t)cursor_uleb(&data) * quantum;

		if (data.failed)
			return -EAGAIN;
		if (!length)
			return 0;
		if (length > code_size - start)
			return -EINVAL;
		value += -(change & 1) ^ change >> 1;
		if (vector_push(runs, (struct go_run){ start, start + length, (int32_t)value }))
			return -ENOMEM;
		start += length;
	}
}

int go_table_runs(const struct go_table *table, const struct go_function *function,
		  enum go_value_kind kind, go_runs *runs)
{
	uint64_t code_size = function->end - function->start;
	size_t limit = MIN(MAX_RUNS_SIZE, FIRST_RUNS_SIZE + MAX_RUN_SIZE * code_size);
	int err = function->values[kind] ? -EAGAIN : -ENOENT;

	for (size_t size = FIRST_RUNS_SIZE; err == -EAGAIN && size / 4 < limit; size *= 4) {
		AUTO_FREE uint8_t *bytes = malloc(size);

		if (!bytes)
			return -ENOMEM;
		err = decode_runs(read_part(table, GO_VALUES, function->values[kind], bytes, size),
				  table->module.quantum, code_size, runs);
	}
	if (err)
		runs->count = 0;
	return err == -ENOMEM ? err : 0;
}

const struct go_run *go_runs_find(const go_runs *runs, uint64_t offset)
{
	size_t index = bisect(i, runs->count, runs->items[i].end > offset);

	return index < runs->count ? &runs->items[index] : NULL;
}

bool go_table_inlined_call(const struct go_table *table, const struct go_function *function,
			   uint32_t index, struct go_inlined_call *call)
{
	bool is_recent = table->module.has_start_lines;
	uint8_t bytes[INLINED_CALL_SIZE_GO_1_18];
	size_t size = is_recent ? INLINED_CALL_SIZE_GO_1_20 : INLINED_CALL_SIZE_GO_1_18;

	if (!function->inline_tree ||
	    elf_file_read(table->elf, function->inline_tree + index * size, bytes, size))
		return false;

	struct cursor entry = cursor_over(bytes, size);

	cursor_skip(&entry, is_recent ? 4 : 12);
	call->name = cursor_u32(&entry);
	call->call_offset = cursor_u32(&entry);
	call->start_line = is_recent ? cursor_u32(&entry) : 0;
	return true;
}

/* Go's linker does not overlap strings, so a string that does not follow a NUL indicates damage. */
static bool read_string(const struct go_table *table, enum go_part part, uint32_t offset,
			char text[GO_STRING_SIZE])
{
	char bytes[GO_STRING_SIZE];
	struct cursor data = read_part(table, part, offset ? offset - 1 : 0, bytes, sizeof(bytes));

	if (data.left == sizeof(bytes))
		bytes[sizeof(bytes) - 1] = '\0';
	if (offset && cursor_u8(&data))
		return false;

	const char *string = cursor_string(&data);

	memcpy(text, string, strlen(string) + 1);
	return text[0];
}

bool go_table_name(const struct go_table *table, uint32_t name, char text[GO_STRING_SIZE])
{
	return read_string(table, GO_NAMES, name, text);
}

bool go_table_file(const struct go_table *table, uint32_t unit, uint32_t file,
		   char text[GO_STRING_SIZE])
{
	uint8_t bytes[sizeof(uint32_t)];
	uint64_t place = ((uint64_t)unit + file) * sizeof(bytes);
	struct cursor entry = read_part(table, GO_UNITS, place, bytes, sizeof(bytes));
	uint32_t offset = cursor_u32(&entry);

	return !entry.failed && read_string(table, GO_FILES, offset, text);
}

bool go_table_find(const struct go_table *table, const char *name, struct go_function *function)
{
	char text[GO_STRING_SIZE];

	for (size_t i = 0; i < go_table_count(table); i++)
		if (go_table_function(table, i, function) &&
		    go_table_name(table, function->name, text) && !strcmp(text, name))
			return true;
	return false;
}
