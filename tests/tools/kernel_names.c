// SPDX-License-Identifier: BSD-2-Clause
/* Prints the name of each of the sorted kernel addresses on stdin, or "-". */
#include <inttypes.h>

#include "base/util.h"
#include "symbolize/kallsyms.h"
#include "user/capture/naming/kernel_symbols.h"

static int print_name(void *context, size_t index, const struct kernel_symbol *symbol)
{
	(void)context;
	(void)index;
	puts(symbol->name ?: "-");
	return 0;
}

int main(void)
{
	AUTO_VECTOR VECTOR(uint64_t) addresses = {};
	AUTO_FCLOSE FILE *excerpt = tmpfile();
	struct kernel_symbols *symbols;

	for (char line[32]; fgets(line, sizeof(line), stdin);)
		if (vector_push(&addresses, strtoull(line, NULL, 16)))
			return EXIT_FAILURE;
	if (!excerpt || kernel_symbols_open(&symbols))
		return EXIT_FAILURE;
	kernel_symbols_excerpt(symbols, addresses.items, addresses.count, excerpt);
	kernel_symbols_close(symbols);
	rewind(excerpt);

	struct kernel_sources sources = { excerpt, NULL, &(kernel_code_list){} };

	return !!kallsyms_resolve(&sources, addresses.items, addresses.count, print_name, NULL);
}
