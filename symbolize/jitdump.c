// SPDX-License-Identifier: BSD-2-Clause
/*
 * A jitdump is a header and a series of timed records, as Linux's
 * tools/perf/Documentation/jitdump-specification.txt lays down.
 */
#include "base/util.h"
#include "symbolize/jit_format.h"

#define MAGIC		   0x4a695444
#define FILE_HEADER_SIZE   40
#define RECORD_HEADER_SIZE 16

/* The times are in the processor's own ticks, which we cannot compare with those of samples. */
#define FLAG_ARCH_TIMESTAMP 1

/* perf puts code into an ELF file, at this offset. LLVM and V8 add it to their lines' addresses. */
#define ELF_HEADER_SIZE 64

/* What V8 has in the header's padding. */
#define V8_PADDING     0xdeadbeef
#define PADDING_OFFSET 16

/* The fields that come before a name. */
#define LOAD_SIZE	(RECORD_HEADER_SIZE + 40)
#define MOVE_SIZE	(RECORD_HEADER_SIZE + 48)
#define DEBUG_INFO_SIZE (RECORD_HEADER_SIZE + 16)
#define LINE_SIZE	16

enum record_type {
	CODE_LOAD,
	CODE_MOVE,
	CODE_DEBUG_INFO,
	CODE_CLOSE,
};

struct record {
	uint32_t type, size;
	uint64_t time;
	struct cursor body; /* as much of it as was asked for */
};

/* Reads the first @wanted bytes of a record. False unless the file has all of it. */
static bool read_record(struct file_window *file, uint64_t offset, size_t wanted,
			struct record *record)
{
	struct cursor *body = &record->body;

	*body = file_window_at(file, offset, wanted);
	record->type = cursor_u32(body);
	record->size = cursor_u32(body);
	record->time = cursor_u64(body);
	if (body->failed || record->size < RECORD_HEADER_SIZE || record->size > file->size - offset)
		return false;
	body->left = MIN(body->left, record->size - RECORD_HEADER_SIZE);
	return true;
}

/* For a load or a move. Leaves the body of a load at the name. */
static bool take_code(struct record *record, struct jit_entry *entry)
{
	struct cursor *body = &record->body;

	entry->has_moved = record->type == CODE_MOVE;
	cursor_skip(body, 16); /* pid, tid, and a second copy of the address */
	if (entry->has_moved)
		cursor_u64(body); /* where it was */
	entry->start = cursor_u64(body);
	entry->size = cursor_u64(body);
	entry->id = cursor_u64(body);
	return !body->failed;
}

/* Returns the offset of the first record, or 0. */
static uint64_t read_file_header(struct file_window *file, bool *has_times)
{
	struct cursor header = file_window_at(file, 0, FILE_HEADER_SIZE);
	uint32_t magic = cursor_u32(&header);

	cursor_u32(&header); /* the version: writers say 1 or 2, and mean the same */

	uint32_t size = cursor_u32(&header);

	cursor_skip(&header, 20); /* machine, padding, pid, time */
	*has_times = !(cursor_u64(&header) & FLAG_ARCH_TIMESTAMP);
	return header.failed || magic != MAGIC || size < FILE_HEADER_SIZE ? 0 : size;
}

/* A line record comes before its code's record, so a scan may resume only just after an entry. */
static uint64_t scan(struct file_window *file, uint64_t resume, jit_entry_fn *on_entry,
		     void *context)
{
	bool has_times;
	uint64_t first = read_file_header(file, &has_times), lines = 0, lines_address = 0;
	struct record record;

	for (uint64_t offset = MAX(first, resume);
	     first && read_record(file, offset, MOVE_SIZE, &record) && record.type != CODE_CLOSE;
	     offset += record.size) {
		struct jit_entry entry = { .time = has_times ? record.time : 0, .record = offset };

		if (record.type == CODE_DEBUG_INFO) {
			lines = offset;
			lines_address = cursor_u64(&record.body);
		} else if (record.type <= CODE_MOVE && take_code(&record, &entry)) {
			entry.lines = lines_address == entry.start ? lines : 0;
			on_entry(context, &entry);
			lines = 0;
			resume = offset + record.size;
		}
	}
	return resume;
}

/* LLVM's first row is for the first instruction. V8's need not be. */
static bool has_late_lines(struct file_window *file, uint64_t first_row, uint64_t start)
{
	struct cursor row = file_window_at(file, first_row, sizeof(uint64_t));

	if (cursor_u64(&row) == start + ELF_HEADER_SIZE)
		return true;

	struct cursor padding = file_window_at(file, PADDING_OFFSET, sizeof(uint32_t));

	return cursor_u32(&padding) == V8_PADDING;
}

/* Each row of the table holds from its address to the next row's. */
static void find_line(struct file_window *file, uint64_t offset, uint64_t code_offset,
		      struct jit_symbol *symbol)
{
	struct record record;

	if (!read_record(file, offset, FILE_WINDOW_SIZE, &record))
		return;

	uint64_t start = cursor_u64(&record.body), end = offset + record.size;
	uint64_t rows = cursor_u64(&record.body), address = start + code_offset;

	if (has_late_lines(file, offset + DEBUG_INFO_SIZE, start))
		address += ELF_HEADER_SIZE;

	for (offset += DEBUG_INFO_SIZE; rows-- && offset < end;) {
		struct cursor row =
			file_window_at(file, offset, MIN(end - offset, LINE_SIZE + JIT_NAME_SIZE));
		uint64_t row_address = cursor_u64(&row);
		uint32_t line = cursor_u32(&row);

		cursor_u32(&row); /* the column */

		const char *path = cursor_string(&row);

		if (row.failed || row_address > address)
			return;
		symbol->line = line;
		offset += LINE_SIZE + strlen(path) + 1;

		/* Some writers put this for "the same file again". */
		if (strcmp(path, "\xff") != 0)
			snprintf(symbol->file, sizeof(symbol->file), "%s", path);
	}
}

static bool is_before(const struct jit_entry *entry, const struct jit_query *query)
{
	return entry->time <= query->time;
}

static bool describe(struct file_window *file, const struct jit_entry *entry, uint64_t address,
		     struct jit_symbol *symbol)
{
	struct record record;
	struct jit_entry found;

	if (!read_record(file, entry->record, LOAD_SIZE + JIT_NAME_SIZE - 1, &record) ||
	    record.type != CODE_LOAD || !take_code(&record, &found) || found.id != entry->id)
		return false;
	memcpy(symbol->raw_name, record.body.at,
	       strnlen((const char *)record.body.at, record.body.left));
	if (entry->lines)
		find_line(file, entry->lines, address - entry->start, symbol);
	return true;
}

const struct jit_format jitdump_format = { scan, is_before, describe };
