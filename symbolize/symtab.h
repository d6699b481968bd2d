/* SPDX-License-Identifier: BSD-2-Clause */
/* Looks up a batch of addresses in an ELF symbol table, in one pass over the table. */
#pragma once

#include "base/elf/elf_file.h"

struct symtab_query {
	uint64_t address;

	/* From unwind data, else equal to address. It bounds a symbol that has no size. */
	uint64_t function_start;

	/*
	 * The best symbol so far. The name belongs to the ELF file, and is NULL while there is
	 * none.
	 */
	const char *name;
	uint64_t start, size;
	bool is_local;
};

/*
 * Searches @elf's symbol table of @type, if it has one, and gives each query any better symbol than
 * it has. @queries must be sorted by address.
 */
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

/* Sorts by address. Among aliases, the best name comes first. */
void symtab_sort(symbol_list *list);
