// SPDX-License-Identifier: BSD-2-Clause
#include "symbolize/dwarf_lines.h"

#include <dwarf.h>
#include <errno.h>

#include "base/util.h"

#define LENGTH_ESCAPE_64 UINT32_MAX

struct field {
	const char *string;
	uint64_t number;
};

struct row {
	uint64_t address;
	uint32_t file, line;
};

/* The state machine of a line program. A row applies from its address up to the next row's. */
struct machine {
	const struct line_table *table;
	dwarf_queries *queries;
	struct cursor code;
	struct row row, previous;
	size_t next_query;
	bool in_sequence, is_discarded;
};

static struct field read_field(const struct line_table *table, struct cursor *header, uint64_t form)
{
	struct field field = {};

	switch (form) {
	case DW_FORM_string:
		field.string = cursor_string(header);
		break;
	case DW_FORM_strp:
		field.string = string_at(table->file->strings,
					 cursor_unsigned(header, table->offset_size));
		break;
	case DW_FORM_line_strp:
		field.string = string_at(table->file->line_strings,
					 cursor_unsigned(header, table->offset_size));
		break;
	case DW_FORM_udata:
		field.number = cursor_uleb(header);
		break;
	case DW_FORM_data1:
		field.number = cursor_u8(header);
		break;
	case DW_FORM_data2:
		field.number = cursor_unsigned(header, 2);
		break;
	case DW_FORM_data4:
		field.number = cursor_u32(header);
		break;
	case DW_FORM_data8:
		field.number = cursor_u64(header);
		break;
	case DW_FORM_data16:
		cursor_skip(header, 16);
		break;
	case DW_FORM_block:
		cursor_skip(header, cursor_uleb(header));
		break;
	default:
		cursor_fail(header);
	}
	return field;
}

/* In version 5, folders and files are both lists that start by describing their own columns. */
static int read_list(const struct line_table *table, struct cursor *header, line_files *list)
{
	uint8_t column_count = cursor_u8(header);
	const struct cursor first_column = *header;

	for (int i = 0; i < 2 * column_count; i++)
		cursor_uleb(header);
	for (uint64_t left = cursor_uleb(header); left; left--) {
		struct cursor columns = first_column;
		struct line_file entry = {};

		for (int i = 0; i < column_count; i++) {
			uint64_t content = cursor_uleb(&columns);
			struct field field = read_field(table, header, cursor_uleb(&columns));

			if (content == DW_LNCT_path)
				entry.name = field.string;
			else if (content == DW_LNCT_directory_index)
				entry.folder = field.number;
		}
		if (header->failed || !entry.name)
			return -EBADMSG;
		if (vector_push(list, entry))
			return -ENOMEM;
	}
	return 0;
}

/* Before version 5 both lists count from 1, and folder 0 is where the compiler ran. */
static int read_old_lists(struct line_table *table, struct cursor *header)
{
	struct line_file entry = { .name = "" };

	do {
		if (vector_push(&table->folders, entry))
			return -ENOMEM;
		entry.name = cursor_string(header);
	} while (entry.name[0]);

	if (vector_push(&table->files, (struct line_file){}))
		return -ENOMEM;
	while ((entry.name = cursor_string(header))[0]) {
		entry.folder = cursor_uleb(header);
		cursor_uleb(header); /* time */
		cursor_uleb(header); /* size */
		if (vector_push(&table->files, entry))
			return -ENOMEM;
	}
	return 0;
}

/* Sets ->program, and returns the header's fields from the instruction size on. */
static struct cursor split_table(struct line_table *table, uint64_t offset)
{
	struct cursor section = table->file->lines;

	cursor_skip(&section, offset);

	uint64_t length = cursor_u32(&section);

	table->offset_size = length == LENGTH_ESCAPE_64 ? 8 : 4;
	if (length == LENGTH_ESCAPE_64)
		length = cursor_u64(&section);
	table->program = cursor_split(&section, length);
	table->version = cursor_unsigned(&table->program, 2);
	if (table->version >= 5)
		cursor_skip(&table->program, 2); /* the sizes of an address and of a segment */
	return cursor_split(&table->program, cursor_unsigned(&table->program, table->offset_size));
}

static int read_header(struct line_table *table, uint64_t offset)
{
	struct cursor header = split_table(table, offset);
	int err;

	table->instruction_size = cursor_u8(&header);
	if (table->version >= 4)
		cursor_u8(&header); /* operations per instruction, for VLIW machines */
	cursor_u8(&header);	    /* whether rows start as statements */
	table->line_base = (int8_t)cursor_signed(&header, 1);
	table->line_range = cursor_u8(&header);
	table->opcode_base = cursor_u8(&header);
	table->operand_counts = cursor_skip(&header, table->opcode_base - 1);
	if (header.failed || table->version < 2 || table->version > 5 || !table->line_range)
		return -EBADMSG;
	if (table->version < 5) {
		err = read_old_lists(table, &header);
	} else {
		err = read_list(table, &header, &table->folders);
		err = err ?: read_list(table, &header, &table->files);
	}
	return header.failed ? -EBADMSG : err;
}

int line_table_init(struct line_table *table, const struct dwarf_file *file, Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset;
	int err = -EBADMSG;

	*table = (struct line_table){ .file = file, .compile_folder = "" };
	if (dwarf_attr(unit, DW_AT_comp_dir, &attribute))
		table->compile_folder = dwarf_file_string(file, attribute);
	if (!dwarf_attr(unit, DW_AT_stmt_list, &attribute))
		return 0;
	if (!dwarf_formudata(&attribute, &offset))
		err = read_header(table, offset);
	if (err)
		line_table_deinit(table);
	return err;
}

void line_table_deinit(struct line_table *table)
{
	vector_for_each(file, &table->files)
		free(file->path);
	vector_deinit(&table->files);
	vector_deinit(&table->folders);
	*table = (struct line_table){};
}

/* Joins @parts with slashes. An absolute part replaces all that came before it. */
static char *join_path(const char *const *parts, size_t count)
{
	size_t size = 1;

	for (size_t i = 0; i < count; i++)
		size += strlen(parts[i]) + 1;

	char *path = malloc(size), *end = path;

	for (size_t i = 0; path && i < count; i++) {
		if (parts[i][0] == '/')
			end = path;
		if (end > path && end[-1] != '/' && parts[i][0])
			*end++ = '/';
		end = stpcpy(end, parts[i]);
	}
	return path;
}

int line_table_path(struct line_table *table, uint64_t number, const char **path)
{
	*path = NULL;
	if (number >= table->files.count)
		return 0;

	struct line_file *file = &table->files.items[number];

	if (!file->path && file->name && file->folder < table->folders.count &&
	    table->compile_folder) {
		const char *folder = table->folders.items[file->folder].name;

		/* From version 5 on, folder 0 repeats the compiler's, which may be relative. */
		bool repeats = table->version >= 5 && !file->folder &&
			       !strcmp(folder, table->compile_folder);
		const char *parts[] = { table->compile_folder, repeats ? "" : folder, file->name };

		file->path = join_path(parts, ARRAY_SIZE(parts));
		if (!file->path)
			return -ENOMEM;
	}
	*path = file->path;
	return 0;
}

static void answer_up_to_row(struct machine *machine)
{
	for (; machine->next_query < machine->queries->count; machine->next_query++) {
		struct dwarf_query *query = &machine->queries->items[machine->next_query];

		if (query->address >= machine->row.address)
			return;
		if (query->has_line)
			continue;
		query->file = machine->previous.file;
		query->line = machine->previous.line;
		query->has_line = true;
	}
}

static void emit_row(struct machine *machine)
{
	if (machine->is_discarded || machine->code.failed)
		return;
	if (machine->in_sequence && machine->row.address >= machine->previous.address)
		answer_up_to_row(machine);
	else
		machine->next_query = first_query_from(machine->queries, machine->row.address);
	machine->previous = machine->row;
	machine->in_sequence = true;
}

static void start_sequence(struct machine *machine)
{
	machine->row = (struct row){ .file = 1, .line = 1 };
	machine->in_sequence = false;
	machine->is_discarded = true; /* until the sequence sets an address */
}

static void advance(struct machine *machine, uint64_t instructions)
{
	machine->row.address += instructions * machine->table->instruction_size;
}

static void run_extended(struct machine *machine)
{
	struct cursor operands = cursor_split(&machine->code, cursor_uleb(&machine->code));
	uint8_t opcode = cursor_u8(&operands);

	if (opcode == DW_LNE_end_sequence) {
		emit_row(machine);
		start_sequence(machine);
	} else if (opcode == DW_LNE_set_address) {
		machine->row.address = cursor_unsigned(&operands, MIN(operands.left, 8));
		machine->is_discarded = is_discarded(machine->table->file, machine->row.address);
	}
}

static void run_standard(struct machine *machine, uint8_t opcode)
{
	const struct line_table *table = machine->table;

	switch (opcode) {
	case DW_LNS_copy:
		emit_row(machine);
		break;
	case DW_LNS_advance_pc:
		advance(machine, cursor_uleb(&machine->code));
		break;
	case DW_LNS_advance_line:
		machine->row.line += (uint32_t)cursor_sleb(&machine->code);
		break;
	case DW_LNS_set_file:
		machine->row.file = cursor_uleb(&machine->code);
		break;
	case DW_LNS_const_add_pc:
		advance(machine, (UINT8_MAX - table->opcode_base) / table->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		machine->row.address += cursor_unsigned(&machine->code, 2);
		break;
	default:
		for (int i = 0; i < table->operand_counts[opcode - 1]; i++)
			cursor_uleb(&machine->code);
	}
}

static void run_special(struct machine *machine, uint8_t opcode)
{
	const struct line_table *table = machine->table;
	uint8_t step = opcode - table->opcode_base;

	advance(machine, step / table->line_range);
	machine->row.line += table->line_base + step % table->line_range;
	emit_row(machine);
}

int line_table_search(const struct line_table *table, dwarf_queries *queries)
{
	struct machine machine = { .table = table, .queries = queries, .code = table->program };

	start_sequence(&machine);
	while (machine.code.left) {
		uint8_t opcode = cursor_u8(&machine.code);

		if (opcode >= table->opcode_base)
			run_special(&machine, opcode);
		else if (opcode)
			run_standard(&machine, opcode);
		else
			run_extended(&machine);
	}
	if (!machine.code.failed && !machine.in_sequence)
		return 0;

	/* The error may have begun anywhere in the program, so none of its lines can be trusted. */
	vector_for_each(query, queries)
		query->has_line = false;
	return -EBADMSG;
}
