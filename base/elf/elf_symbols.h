/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reading a symbol table without holding it. A large program has tens of megabytes of symbols and
 * names, of which a profile needs a few pages. A table that is missing or damaged is empty.
 */
#pragma once

#include "base/elf/elf_file.h"

#define ELF_SYMBOL_BLOCK 2048

struct elf_symbols {
	const struct elf_file *file;
	const struct elf_section *table, *names;
	Elf_Data *inflated; /* all of a compressed table */
	size_t next, count;
	union {
		Elf32_Sym narrow[ELF_SYMBOL_BLOCK];
		Elf64_Sym wide[ELF_SYMBOL_BLOCK];
	} block;
};

/* @type is SHT_DYNSYM or SHT_SYMTAB. There is nothing to free. */
void elf_symbols_start(struct elf_symbols *symbols, const struct elf_file *file, uint32_t type);
bool elf_symbols_next(struct elf_symbols *symbols, GElf_Sym *symbol);

/* It belongs to the file, and is "" if it cannot be read. */
const char *elf_symbols_name(const struct elf_symbols *symbols, const GElf_Sym *symbol);

struct elf_symbol {
	const char *name;
	uint64_t address, size;
	bool is_found;
};

/* Looks for the definitions of @wanted, by name. */
void elf_symbols_find(const struct elf_file *file, uint32_t type, struct elf_symbol *wanted,
		      size_t count);

/* False if the file's hash table shows that it does not. That takes a few small reads. */
bool elf_may_export(const struct elf_file *file, const char *name);
