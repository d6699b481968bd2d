// SPDX-License-Identifier: BSD-2-Clause
#include "user/unwind/prologues.h"

#include <errno.h>

#include "base/elf/elf_symbols.h"
#include "base/util.h"
#include "user/unwind/arch.h"

/* An interpreter's loop is some 100 KiB. */
#define MAX_FUNCTION_SIZE MIB

struct function {
	uint64_t start, end;
};

typedef VECTOR(struct function) function_list;

static int compare_starts(const void *left, const void *right)
{
	return COMPARE(((const struct function *)left)->start,
		       ((const struct function *)right)->start);
}

/* Adds the functions that lie within @stretch and have code among the wanted addresses. */
static int find_functions(const struct elf_file *elf, struct function stretch,
			  const struct rows *rows, function_list *functions)
{
	struct elf_symbols symbols;
	GElf_Sym symbol;

	for (elf_symbols_start_fullest(&symbols, elf); elf_symbols_next(&symbols, &symbol);) {
		struct function function = { symbol.st_value, symbol.st_value + symbol.st_size };

		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && function.start < function.end &&
		    symbol.st_size <= MAX_FUNCTION_SIZE && function.start >= stretch.start &&
		    function.end <= stretch.end && function.start < rows->end &&
		    function.end > rows->start && vector_push(functions, function))
			return -ENOMEM;
	}
	return 0;
}

static int add_row(struct rows *rows, uint64_t address, enum rule_flag flags)
{
	return rows_add(rows, address, &(struct unwind_rule){ RULE_FRAME_POINTER, .flags = flags });
}

static int describe_function(const struct elf_file *elf, struct function function,
			     struct rows *rows)
{
	size_t size = function.end - function.start;
	AUTO_FREE uint8_t *code = malloc(size);

	if (!code)
		return -ENOMEM;
	if (elf_file_read(elf, function.start, code, size))
		return 0;

	size_t body = arch_prologue_size(cursor_over(code, size));

	if (!body)
		return 0;

	int err = add_row(rows, function.start + body, RULE_OWNS_FP);

	for (size_t at = body; !err && at < size; at += arch_code_alignment) {
		size_t epilogue = arch_epilogue_size(cursor_over(code + at, size - at));

		if (!epilogue)
			continue;

		/* At its first byte, the instruction that restores fp has yet to run. */
		body = MAX(body, at + epilogue);
		err = add_row(rows, function.start + at + 1, RULE_OWNS_FP_IN_CALLS);
		err = err ?: add_row(rows, function.start + body, RULE_OWNS_FP);
	}
	return err ?: rows_add_kind(rows, function.end, RULE_FRAME_POINTER);
}

int prologues_describe(const struct elf_file *elf, uint64_t start, uint64_t end, struct rows *rows)
{
	AUTO_VECTOR function_list functions = {};
	struct function stretch = { start, end };
	int err = rows_add_kind(rows, start, RULE_FRAME_POINTER);

	err = err ?: find_functions(elf, stretch, rows, &functions);
	vector_sort(&functions, compare_starts);

	/* Aliases, and further entries into a function, are passed over. */
	for (size_t i = 0; !err && i < functions.count; i++) {
		if (functions.items[i].start < start)
			continue;
		err = describe_function(elf, functions.items[i], rows);
		start = functions.items[i].end;
	}
	return err;
}
