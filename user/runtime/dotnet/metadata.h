/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The tables of ECMA-335, part II, section 22, which both assemblies and portable PDBs have. They
 * are read where they lie, a cell at a time. What is missing or damaged reads as 0 or as empty.
 */
#pragma once

#include "base/cursor.h"
#include "base/vector.h"
#include "user/runtime/process_memory.h"

enum metadata_table {
	TABLE_MODULE = 0x00,
	TABLE_TYPE = 0x02,
	TABLE_METHOD = 0x06,
	TABLE_NESTED_TYPE = 0x29,
	TABLE_DOCUMENT = 0x30,
	TABLE_METHOD_LINES = 0x31,
	METADATA_TABLES = 64,
};

struct metadata_stream {
	uint64_t start, size;
};

struct metadata {
	const struct process_memory *memory;
	struct metadata_stream strings, blobs, pdb;
	uint8_t wide_heaps;
	uint32_t rows[METADATA_TABLES], row_sizes[METADATA_TABLES];
	uint64_t starts[METADATA_TABLES];
};

/* Returns false if no metadata begin at @address. There is nothing to free. */
bool metadata_open(struct metadata *metadata, const struct process_memory *memory,
		   uint64_t address);

/* Rows count from 1, and columns from 0. */
uint32_t metadata_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row,
		       size_t column);

/* The last row that has at most @value in @column, by which the table is sorted; or 0. */
uint32_t metadata_search(const struct metadata *metadata, enum metadata_table table, size_t column,
			 uint32_t value);

/* These take what a cell has. */
void metadata_string(const struct metadata *metadata, uint32_t index, char *text, size_t size);
void metadata_blob(const struct metadata *metadata, uint32_t index, byte_vector *blob);

/* A number in a blob. It has 1, 2 or 4 bytes. */
uint32_t metadata_unsigned(struct cursor *blob);
int32_t metadata_signed(struct cursor *blob);
