/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads a symbol table in blocks, without keeping it in memory. A large program has tens of
 * megabytes of symbols and names, and a profile needs only a few pages of them. A table that is
 * missing or damaged reads as empty.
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

/* Starts on the file's full table, or on its exports if that has been stripped. */
void elf_symbols_start_fullest(struct elf_symbols *symbols, const struct elf_file *file);

/* Returns the symbol's name, which the file owns, or "" if it cannot be read. */
const char *elf_symbols_name(const struct elf_symbols *symbols, const GElf_Sym *symbol);

struct elf_symbol {
	const char *name;
	uint64_t address, size;
	bool is_found;
};

/* Looks for the definitions of @wanted, by name. A hashed export takes only a few reads. */
void elf_symbols_find(const struct elf_file *file, uint32_t type, struct elf_symbol *wanted,
		      size_t count);

/* Returns false if the GNU hash table proves that @name is not exported. It takes a few reads. */
bool elf_may_export(const struct elf_file *file, const char *name);
