/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads a unit's line table. libdw's own reader keeps every row of every table until the file is
 * closed, and mixes the rows of discarded functions with the real ones. This reader keeps no rows.
 */
#pragma once

#include "symbolize/dwarf_file.h"
#include "symbolize/dwarf_query.h"

struct line_file {
	const char *name; /* NULL for a number that stands for no file */
	uint64_t folder;
	char *path; /* joined on first use */
};

typedef VECTOR(struct line_file) line_files;

/* A zeroed table is empty. */
struct line_table {
	const struct dwarf_file *file;
	const char *compile_folder; /* NULL if it cannot be read */
	line_files folders, files;

	uint16_t version;
	uint8_t offset_size, instruction_size, line_range, opcode_base;
	int8_t line_base;
	const uint8_t *operand_counts;
	struct cursor program;
};

/* Returns 0, -ENOMEM or -EBADMSG. The table is empty after a failure, and if @unit has none. */
int line_table_init(struct line_table *table, const struct dwarf_file *file, Dwarf_Die *unit);
void line_table_deinit(struct line_table *table);

/* Sets the file and line of each of @queries that the table covers. Returns 0 or -EBADMSG. */
int line_table_search(const struct line_table *table, dwarf_queries *queries);

/* The path belongs to @table, and is NULL if there is no such file. Returns 0 or -ENOMEM. */
int line_table_path(struct line_table *table, uint64_t number, const char **path);
