// SPDX-License-Identifier: BSD-2-Clause
/*
 * This goes through the compilation units in file order, and reads each one whose ranges hold an
 * address that has no answer yet. For such a unit, dwarf_scopes.c finds the functions and inlined
 * calls, and dwarf_lines.c finds the lines.
 *
 * .debug_aranges would save reading each unit's first DIE. But clang does not write it, and nothing
 * shows whether it covers all of the objects that were linked.
 */
#include "symbolize/dwarf_frames.h"

#include <dwarf.h>
#include <errno.h>

#include "base/util.h"
#include "symbolize/dwarf_lines.h"
#include "symbolize/dwarf_scopes.h"

/* The pages of the file that we have touched are given back after this much of .debug_info. */
#define MAX_RESIDENT_UNIT_BYTES (8 * MIB)

/* libdw keeps each .dwo file mapped until it is restarted. */
#define MAX_OPEN_SPLIT_UNITS 32

struct batch {
	const struct dwarf_source *source;
	const struct code_address *addresses;
	size_t count;
	source_frames_fn *found;
	void *context;

	struct dwarf_file file, shared;
	bool *is_taken; /* answered, or among the queries */
	size_t unanswered;
	size_t open_split_units;
	bool is_damaged;

	/* Of the current unit. */
	dwarf_queries queries;
	scope_list scopes;
	struct line_table lines;
};

/* Notes damaged data and goes on, so that the rest of the file still gives names. */
static int tolerate(struct batch *batch, int err)
{
	if (err != -EBADMSG)
		return err;
	batch->is_damaged = true;
	return 0;
}

static int compare_queries(const void *a, const void *b)
{
	return COMPARE(((const struct dwarf_query *)a)->index,
		       ((const struct dwarf_query *)b)->index);
}

static int take_range(struct batch *batch, uint64_t start, uint64_t end)
{
	const struct code_address *addresses = batch->addresses;

	for (size_t i = bisect(a, batch->count, addresses[a].address >= start);
	     i < batch->count && addresses[i].address < end; i++) {
		struct dwarf_query query = { addresses[i].address, i, .scope = NO_SCOPE };

		if (!batch->is_taken[i] && vector_push(&batch->queries, query))
			return -ENOMEM;
		batch->is_taken[i] = true;
	}
	return 0;
}

static int take_queries(struct batch *batch, Dwarf_Die *unit)
{
	struct die_range range = {};
	int more;

	batch->queries.count = 0;
	while ((more = dwarf_file_next_range(&batch->file, unit, &range)) > 0)
		if (take_range(batch, range.start, range.end))
			return -ENOMEM;
	vector_sort(&batch->queries, compare_queries);
	return more;
}

static int find_scopes(struct batch *batch, Dwarf_Die *unit, uint8_t type)
{
	Dwarf_Die split;

	batch->scopes.count = 0;
	if (type != DW_UT_skeleton)
		return scopes_search(&batch->file, unit, &batch->queries, &batch->scopes);
	if (dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) || !split.addr)
		return -EBADMSG;
	batch->open_split_units++;
	return scopes_search(&batch->file, &split, &batch->queries, &batch->scopes);
}

static size_t chain_length(const scope_list *scopes, uint32_t scope)
{
	size_t length = 0;

	for (; scope != NO_SCOPE; scope = scopes->items[scope].caller)
		length++;
	return length;
}

/* Reports an address's frames. Each outer frame gets the line at which it called the inner one. */
static int answer(struct batch *batch, const struct dwarf_query *query)
{
	struct source_frame frames[MAX_INLINE_DEPTH];
	uint64_t file = query->has_line ? query->file : UINT64_MAX;
	uint32_t line = query->has_line ? query->line : 0;
	size_t left = chain_length(&batch->scopes, query->scope), count = 0;

	for (uint32_t next = query->scope; left; left--) {
		const struct scope *scope = &batch->scopes.items[next];

		if (left <= MAX_INLINE_DEPTH) {
			frames[count] = (struct source_frame){
				.name = scope->name,
				.line = line,
				.start_line = scope->start_line,
			};
			if (line_table_path(&batch->lines, file, &frames[count++].file))
				return -ENOMEM;
		}
		file = scope->call_file;
		line = scope->call_line;
		next = scope->caller;
	}
	if (!count) {
		frames[count] = (struct source_frame){ .line = line };
		if (line_table_path(&batch->lines, file, &frames[count++].file))
			return -ENOMEM;
	}
	batch->unanswered--;
	return batch->found(batch->context, query->index, frames, count);
}

static int answer_queries(struct batch *batch)
{
	vector_for_each(query, &batch->queries) {
		/* This unit has nothing at the address, so leave it for a later unit. */
		if (!query->has_line && query->scope == NO_SCOPE) {
			batch->is_taken[query->index] = false;
			continue;
		}

		int err = answer(batch, query);

		if (err)
			return err;
	}
	return 0;
}

static int find_lines(struct batch *batch, Dwarf_Die *unit)
{
	int err = line_table_init(&batch->lines, &batch->file, unit);

	err = err ?: line_table_search(&batch->lines, &batch->queries);
	return !err && !batch->lines.compile_folder ? -EBADMSG : err;
}

static int read_unit(struct batch *batch, Dwarf_Die *unit)
{
	uint8_t type;

	if (dwarf_tag(unit) == DW_TAG_invalid ||
	    dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL))
		return tolerate(batch, -EBADMSG);

	int err = tolerate(batch, take_queries(batch, unit));

	if (err || !batch->queries.count)
		return err;
	err = tolerate(batch, find_lines(batch, unit));
	err = err ?: tolerate(batch, find_scopes(batch, unit, type));
	err = err ?: answer_queries(batch);
	line_table_deinit(&batch->lines);
	return err;
}

static int bound_memory(struct batch *batch, Dwarf_Off offset, Dwarf_Off next)
{
	if (offset / MAX_RESIDENT_UNIT_BYTES != next / MAX_RESIDENT_UNIT_BYTES)
		dwarf_file_drop_pages(&batch->file);
	if (batch->open_split_units < MAX_OPEN_SPLIT_UNITS)
		return 0;
	batch->open_split_units = 0;
	return dwarf_file_restart(&batch->file);
}

static int read_units(struct batch *batch)
{
	for (Dwarf_Off offset = 0, next; batch->unanswered; offset = next) {
		size_t header_size;
		Dwarf_Die unit;
		int done = dwarf_next_unit(batch->file.dwarf, offset, &next, &header_size, NULL,
					   NULL, NULL, NULL, NULL, NULL);

		if (done > 0 && offset == batch->file.units_size)
			break;
		if (done || next <= offset ||
		    !dwarf_offdie(batch->file.dwarf, offset + header_size, &unit))
			return tolerate(batch, -EBADMSG);

		int err = read_unit(batch, &unit) ?: bound_memory(batch, offset, next);

		if (err)
			return err;
	}
	return 0;
}

static void batch_deinit(struct batch *batch)
{
	dwarf_file_deinit(&batch->file);
	dwarf_file_deinit(&batch->shared);
	vector_deinit(&batch->queries);
	vector_deinit(&batch->scopes);
	free(batch->is_taken);
}

int dwarf_frames(const struct dwarf_source *source, const struct code_address *addresses,
		 size_t count, source_frames_fn *found, void *context)
{
	const struct elf_file *shared = source->shared;
	CLEANUP(batch_deinit)
	struct batch batch = {
		.source = source,
		.addresses = addresses,
		.count = count,
		.found = found,
		.context = context,
		.unanswered = count,
	};

	if (!count)
		return 0;
	batch.is_taken = calloc(count, sizeof(*batch.is_taken));
	if (!batch.is_taken || (shared && dwarf_file_init(&batch.shared, shared, NULL)) ||
	    dwarf_file_init(&batch.file, source->debug, shared ? &batch.shared : NULL))
		return -ENOMEM;

	int err = batch.file.dwarf ? read_units(&batch) : 0;

	if (!err && (batch.is_damaged || batch.file.is_damaged || batch.shared.is_damaged))
		return -EBADMSG;
	return err;
}
