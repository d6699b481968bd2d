/* SPDX-License-Identifier: BSD-2-Clause */
/* Names for addresses in an ELF file. An address without a name is a result, not an error. */
#pragma once

#include "base/elf_file.h"
#include "symbolize/source_frame.h"

struct symbol {
	const char *name; /* demangled and without a version; NULL if unknown */
	const char *raw_name;
	bool is_stripped; /* the file has no full symbol table, and neither has a debug file */
};

/* The strings last until it returns. Anything but 0 stops the batch, and is returned from it. */
typedef int symbol_fn(void *context, size_t index, const struct symbol *symbol);

/*
 * Calls @found for each of @addresses, which are sorted. A stripped file's symbols are looked for
 * under @debug_folder. Returns 0 or a negative errno.
 */
int symbolize(const struct elf_file *elf, const char *debug_folder,
	      const struct code_address *addresses, size_t count, symbol_fn *found, void *context);
