/* SPDX-License-Identifier: BSD-2-Clause */
/* Looking up a batch of addresses in ELF symbol tables, in one pass over each. */
#pragma once

#include "base/elf/elf_file.h"

struct symtab_query {
	uint64_t address;

	/* From unwind data, else equal to address. It bounds a symbol that has no size. */
	uint64_t function_start;

	/* The best so far. The name belongs to the ELF file, and is NULL while there is none. */
	const char *name;
	uint64_t start, size;
	bool is_local;
};

/* Improves @queries, which are sorted by address, from @elf's section of @type, if it has one. */
void symtab_search(const struct elf_file *elf, uint32_t type, struct symtab_query *queries,
		   size_t count);

struct code_symbol {
	const char *name; /* belongs to the ELF file */
	uint64_t address, size;
	bool is_local, is_ifunc;
};

typedef VECTOR(struct code_symbol) symbol_list;

/* Adds the symbols in that section that say they are functions. Returns 0 or -ENOMEM. */
int symtab_list(const struct elf_file *elf, uint32_t type, symbol_list *list);

/* By address, and of aliases the best first. */
void symtab_sort(symbol_list *list);
