// SPDX-License-Identifier: BSD-2-Clause
#include "user/unwind/describe.h"

#include <errno.h>

#include "base/elf/elf_symbols.h"
#include "base/util.h"
#include "user/decode/instruction.h"
#include "user/unwind/arch.h"
#include "user/unwind/cfi_program.h"
#include "user/unwind/code_marks.h"
#include "user/unwind/derive.h"
#include "user/unwind/fde_index.h"
#include "user/unwind/go_rows.h"
#include "user/unwind/prologues.h"
#include "user/unwind/stubs.h"

/* Real chunks have a few kilobytes of instructions. A forged one must not stall the capture. */
#define MAX_INSTRUCTION_BYTES (4 * MIB)

/* A linker may give one chunk two segments of code, but not many. */
#define MAX_SEGMENTS 8

struct unwind_data {
	const struct elf_file *elf;
	struct fde_index *index;
	struct go_table *go; /* NULL if the file has no Go code */
	struct bare_code bare;
};

/* Addresses in one segment that one kind of unwind data is responsible for. */
struct region {
	uint64_t start, end;
	bool is_go;
};

int unwind_data_open(const struct elf_file *elf, struct unwind_data **data)
{
	struct unwind_data *new = calloc(1, sizeof(*new));

	if (!new || fde_index_create(elf, &new->index) || go_table_open(elf, &new->go)) {
		unwind_data_close(new);
		return -ENOMEM;
	}
	new->elf = new->bare.references.elf = elf;
	*data = new;
	return 0;
}

void unwind_data_close(struct unwind_data *data)
{
	if (!data)
		return;
	fde_index_destroy(data->index);
	go_table_close(data->go);
	references_deinit(&data->bare.references);
	free(data);
}

void unwind_data_spare_generated_code(struct unwind_data *data)
{
	data->bare.has_generated_code = true;
}

uint64_t unwind_data_function(struct unwind_data *data, uint64_t address)
{
	uint64_t start;
	size_t index;

	if (data->go && go_table_search(data->go, address, &index))
		return go_table_start(data->go, index);
	return fde_index_function(data->index, address, &start) ? start : address;
}

/* The code without unwind data around @address. It is empty if there is none there. */
static struct code_range find_stretch(struct unwind_data *data, uint64_t address)
{
	const GElf_Phdr *segment = elf_file_segment_at(data->elf, address);
	size_t count = fde_index_count(data->index), next = fde_index_search(data->index, address);
	struct fde fde;

	if (!segment || (data->go && go_table_search(data->go, address, &(size_t){ 0 })))
		return (struct code_range){};

	struct code_range stretch = { segment->p_vaddr, segment->p_vaddr + segment->p_filesz };

	if (next < count && fde_index_start(data->index, next) <= address) {
		if (!fde_index_read(data->index, next++, &fde))
			return (struct code_range){};
		stretch.start = MAX(stretch.start, fde.end);
	}
	if (next < count)
		stretch.end = MIN(stretch.end, fde_index_start(data->index, next));
	return code_range_has(stretch, address) ? stretch : (struct code_range){};
}

/* Notes which of the sorted @addresses lie within the size of a symbol. */
static void find_covered(const struct elf_file *elf, const uint64_t *addresses, size_t count,
			 bool *is_covered)
{
	struct elf_symbols symbols;
	GElf_Sym symbol;

	for (elf_symbols_start_fullest(&symbols, elf); elf_symbols_next(&symbols, &symbol);) {
		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC ||
		    symbol.st_value > addresses[count - 1] ||
		    symbol.st_value + symbol.st_size <= addresses[0])
			continue;
		for (size_t i = bisect(j, count, addresses[j] >= symbol.st_value);
		     i < count && !is_covered[i] && addresses[i] - symbol.st_value < symbol.st_size;
		     i++)
			is_covered[i] = true;
	}
}

/* Gives those of @addresses that have neither unwind data nor such a symbol their starts. */
static int derive_missing_starts(struct unwind_data *data, uint64_t *addresses, size_t count)
{
	AUTO_FREE bool *is_covered = NULL;

	for (size_t i = 0; i < count; i++) {
		uint64_t first = addresses[i];
		struct code_range stretch = find_stretch(data, first);

		if (!stretch.end)
			continue;
		if (!is_covered) {
			is_covered = calloc(count, sizeof(*is_covered));
			if (!is_covered)
				return -ENOMEM;
			find_covered(data->elf, addresses + i, count - i, is_covered + i);
		}
		if (is_covered[i])
			continue;

		size_t near = bisect(j, count - i,
				     addresses[i + j] >= stretch.end ||
					     addresses[i + j] - first >= CHUNK_SIZE);

		if (derive_functions(&data->bare.references, stretch, addresses + i, near))
			return -ENOMEM;
		i += near - 1;
	}
	return 0;
}

int unwind_find_functions(const struct elf_file *elf, uint64_t *addresses, size_t count)
{
	struct unwind_data data = { .elf = elf, .bare.references.elf = elf };
	int err = fde_index_create_near(elf, addresses, count, &data.index) ?:
			  go_table_open(elf, &data.go);

	if (!err && instruction_is_prepared() && elf->header.e_machine == arch_elf_machine)
		err = derive_missing_starts(&data, addresses, count);
	for (size_t i = 0; !err && i < count; i++)
		addresses[i] = unwind_data_function(&data, addresses[i]);
	fde_index_destroy(data.index);
	go_table_close(data.go);
	references_deinit(&data.bare.references);
	return err ? -ENOMEM : 0;
}

static int describe_function(const struct elf_file *elf, const struct fde *fde, struct rows *rows)
{
	if (fde->cie->is_signal_frame && stubs_is_trampoline(elf, fde->start, fde->end))
		return rows_add_kind(rows, fde->start, RULE_SIGNAL);
	return cfi_program_describe(fde, rows);
}

static int describe_by_cfi(struct unwind_data *data, const struct region *region, struct rows *rows)
{
	struct fde_index *index = data->index;
	uint64_t done = region->start;
	size_t count = fde_index_count(index), work = 0;

	for (size_t i = fde_index_search(index, rows->start); i < count && done < rows->end; i++) {
		uint64_t start = fde_index_start(index, i);
		struct fde fde;

		if (start >= region->end)
			break;
		if (done < start && stubs_describe(&data->bare, done, start, rows))
			return -ENOMEM;
		done = MAX(done, start);
		if (!fde_index_read(index, i, &fde))
			continue;
		work += fde.instructions.cursor.left + fde.cie->instructions.cursor.left;
		if (work > MAX_INSTRUCTION_BYTES)
			return rows_add_kind(rows, start, RULE_UNSUPPORTED);
		if (i + 1 < count)
			fde.end = MIN(fde.end, fde_index_start(index, i + 1));
		if (describe_function(data->elf, &fde, rows))
			return -ENOMEM;
		done = MAX(done, fde.end);
	}
	if (done >= MIN(region->end, rows->end))
		return 0;
	return stubs_describe(&data->bare, done, region->end, rows);
}

static int describe_region(struct unwind_data *data, const struct region *region, struct rows *rows)
{
	/* The kernel walks a 32-bit process by frame pointer, whatever unwind data it has. */
	if (data->elf->header.e_machine != arch_elf_machine)
		return prologues_describe(data->elf, region->start, region->end, rows);
	if (region->is_go)
		return go_rows_describe(data->elf, data->go, rows);
	return describe_by_cfi(data, region, rows);
}

/* Adds the part of @region at file offsets [@from, @to) to the rows of their chunk. */
static int add_region(struct unwind_data *data, const struct region *region, uint64_t bias,
		      uint64_t from, uint64_t to, struct rows *chunk)
{
	struct rows rows = { .start = MAX(from + bias, region->start),
			     .end = MIN(to + bias, region->end) };

	if (rows.start >= rows.end)
		return 0;

	int err = describe_region(data, region, &rows);

	for (size_t i = 0; !err && i < rows.list.count; i++)
		err = rows_add(chunk, (rows.list.items[i].address - bias) % CHUNK_SIZE,
			       &rows.list.items[i].rule);
	vector_deinit(&rows.list);
	return err;
}

/* Go's code is in one piece, and may have C code on both sides. */
static int add_segment(struct unwind_data *data, const GElf_Phdr *segment, uint64_t from,
		       uint64_t to, struct rows *chunk)
{
	uint64_t start = segment->p_vaddr, end = start + segment->p_filesz;
	struct region go = { end, end, true };

	if (data->go && go_table_start(data->go, 0) - start < segment->p_filesz) {
		go.start = go_table_start(data->go, 0);
		go.end = go_table_start(data->go, go_table_count(data->go));
	}

	const struct region regions[] = { { start, go.start, false }, go, { go.end, end, false } };
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(regions); i++)
		err = add_region(data, &regions[i], start - segment->p_offset, from, to, chunk);
	return err;
}

int describe_chunk(struct unwind_data *data, uint64_t offset, struct rows *rows)
{
	bool wants_call_sites = offset & FRAME_CALL_SITES;
	int segments = 0;

	offset &= ~FRAME_CALL_SITES;
	rows->start = 0;
	rows->end = CHUNK_SIZE;
	if (rows_add_kind(rows, 0, RULE_FRAME_POINTER))
		return -ENOMEM;
	if (!data || (data->elf->header.e_machine != arch_elf_machine &&
		      data->elf->header.e_machine != arch_elf_machine_32))
		return 0;

	vector_for_each(segment, &data->elf->segments) {
		uint64_t from = MAX(offset, segment->p_offset);
		uint64_t to = MIN(offset + CHUNK_SIZE, segment->p_offset + segment->p_filesz);

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || from >= to ||
		    segments++ >= MAX_SEGMENTS)
			continue;

		int err = wants_call_sites ?
				  code_marks_call_sites(data->elf, segment, from, to, rows) :
			  add_segment(data, segment, from, to, rows) ?:
				  code_marks_fiber_roots(data->elf, segment, from, to, rows);

		if (err)
			return err;
	}
	return 0;
}
