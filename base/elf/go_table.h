/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads the "pclntab", the table with which Go's runtime unwinds and names its own stacks.
 * Stripping leaves it in the file. Only the index of functions is kept in memory, and the rest is
 * read on demand. A damaged table gives no error: whatever cannot be read counts as absent.
 */
#pragma once

#include "base/elf/elf_file.h"

/* Longer names of functions and files are cut. */
#define GO_STRING_SIZE 4096

enum go_function_flag {
	GO_TOP_FRAME = 1, /* Go's own tracebacks end here */
	GO_WRITES_SP = 2, /* so its stack deltas do not hold everywhere */
};

/* What a function records about each of its instructions. */
enum go_value_kind {
	GO_STACK_DELTA, /* how far sp is below its value on entry */
	GO_FILE,
	GO_LINE,
	GO_INLINED_CALL, /* an index in the inline tree, or -1 */
	GO_VALUE_KINDS,
};

struct go_function {
	uint64_t start, end; /* with the padding that follows */
	uint32_t name, unit;
	uint32_t start_line; /* 0 before Go 1.20 */
	uint8_t flags;
	uint32_t values[GO_VALUE_KINDS]; /* 0 for none */
	uint64_t inline_tree;		 /* 0 for none */
};

struct go_inlined_call {
	uint32_t name, start_line;
	uint32_t call_offset; /* of an instruction that has the call's file, line and caller */
};

/* A value that holds at the offsets [start, end) of a function. */
struct go_run {
	uint32_t start, end;
	int32_t value;
};

typedef VECTOR(struct go_run) go_runs;

struct go_table;

/* @elf must outlive the table, which is NULL if the file has none. Returns 0 or -ENOMEM. */
int go_table_open(const struct elf_file *elf, struct go_table **table);
void go_table_close(struct go_table *table);

/* False if the moduledata has an unknown layout. No function then has an inline tree. */
bool go_table_has_inline_trees(const struct go_table *table);

/* Functions are sorted and leave no gaps. The start of function number "count" is their end. */
size_t go_table_count(const struct go_table *table);
uint64_t go_table_start(const struct go_table *table, size_t index);

/* Finds the function that holds @address. */
bool go_table_search(const struct go_table *table, uint64_t address, size_t *index);

/* Returns false for a damaged record, and for a C function, whose record has only a name. */
bool go_table_function(const struct go_table *table, size_t index, struct go_function *function);

/* Finds the first of that name. An assembly function comes before its wrapper, which has the same.
 */
bool go_table_find(const struct go_table *table, const char *name, struct go_function *function);

/*
 * Decodes the function's values of one @kind into @runs, replacing what was there. The runs are
 * sorted, and leave no gaps from offset 0 on. Returns 0 or -ENOMEM.
 */
int go_table_runs(const struct go_table *table, const struct go_function *function,
		  enum go_value_kind kind, go_runs *runs);

/* The run that holds @offset, or NULL. */
const struct go_run *go_runs_find(const go_runs *runs, uint64_t offset);

bool go_table_inlined_call(const struct go_table *table, const struct go_function *function,
			   uint32_t index, struct go_inlined_call *call);
bool go_table_name(const struct go_table *table, uint32_t name, char text[GO_STRING_SIZE]);

/* Files are numbered within the @unit of the function that holds the code. */
bool go_table_file(const struct go_table *table, uint32_t unit, uint32_t file,
		   char text[GO_STRING_SIZE]);
