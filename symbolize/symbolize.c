// SPDX-License-Identifier: BSD-2-Clause
#include "symbolize/symbolize.h"

#include <errno.h>

#include "base/util.h"
#include "symbolize/debug_file.h"
#include "symbolize/demangle.h"
#include "symbolize/symtab.h"

/* Longer symbols are cut. */
#define MAX_SYMBOL_LENGTH 65535

static int report(const struct symtab_query *queries, size_t count, bool is_stripped,
		  symbol_fn *found, void *context)
{
	char demangled[MAX_DEMANGLED_SIZE];
	int err = 0;

	/* A run of addresses in one function shares the work. */
	for (size_t i = 0; !err && i < count;) {
		const char *name = queries[i].name;
		AUTO_FREE char *raw = name ? strndup(name, MAX_SYMBOL_LENGTH) : NULL;
		AUTO_FREE char *plain = raw ? strndup(raw, 1 + strcspn(raw + 1, "@")) : NULL;
		struct symbol symbol = { plain && demangle(plain, demangled) ? demangled : plain,
					 raw, is_stripped };

		if (name && !plain)
			return -ENOMEM;
		for (; !err && i < count && queries[i].name == name; i++)
			err = found(context, i, &symbol);
	}
	return err;
}

int symbolize(const struct elf_file *elf, const char *debug_folder,
	      const struct code_address *addresses, size_t count, symbol_fn *found, void *context)
{
	AUTO_FREE struct symtab_query *queries = calloc(count + 1, sizeof(*queries));

	if (!queries)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		queries[i].address = addresses[i].address;
		queries[i].function_start = addresses[i].function_start;
	}

	struct elf_file *debug =
		elf_file_section(elf, ".symtab") ? NULL : debug_file_open(elf, debug_folder);

	symtab_search(elf, SHT_DYNSYM, queries, count);
	symtab_search(debug ?: elf, SHT_SYMTAB, queries, count);

	int err =
		report(queries, count, !elf_file_section(debug ?: elf, ".symtab"), found, context);

	elf_file_close(debug);
	return err;
}
