// SPDX-License-Identifier: BSD-2-Clause
#include <inttypes.h>

#include "symbolize/kallsyms.h"
#include "tests/unit/unit.h"
#include "user/capture/kernel_symbols.h"

#define CORE	  UINT64_C(0xffffffff81000000)
#define MODULE	  UINT64_C(0xffffffffc0000000)
#define CODE_SIZE 0x1000
#define QUESTIONS 40

/* Unsorted, with aliases, padding, data, and symbols on both sides of each bound. */
static void invent_symbols(FILE *out)
{
	fprintf(out, "0000000000000000 A per_cpu\n");
	for (int i = 0; i < 150; i++) {
		bool in_module = random_below(2);
		uint64_t at = (in_module ? MODULE : CORE) - 0x40 + 16 * random_below(300);
		const char *tag = in_module ? "\t[mod]" : "";

		if (i == 75)
			fprintf(out, "%" PRIx64 " T _stext\n%" PRIx64 " T _etext\n", CORE,
				CORE + CODE_SIZE);
		if (!random_below(3))
			fprintf(out, "%" PRIx64 " t __pfx_f%d%s\n", at - 16, i, tag);
		fprintf(out, "%" PRIx64 " %c f%d%s\n", at, "tTWdb"[random_below(5)], i, tag);
	}
}

static int print_symbol(void *out, size_t index, const struct kernel_symbol *symbol)
{
	fprintf(out, "%zu %s %s %" PRIx64 "\n", index, symbol->name ?: "", symbol->module ?: "",
		symbol->offset);
	return 0;
}

static char *resolve(char *text, size_t size, const uint64_t *addresses)
{
	char module[] = "mod 4096 0 - Live 0xffffffffc0000000\n", *names;
	AUTO_FCLOSE FILE *kallsyms = fmemopen(text, size, "r");
	AUTO_FCLOSE FILE *modules = fmemopen(module, strlen(module), "r");
	FILE *out = open_memstream(&names, &size);
	struct kernel_sources sources = { kallsyms, modules, &(kernel_code_list){} };

	require(out && !kallsyms_resolve(&sources, addresses, QUESTIONS, print_symbol, out));
	fclose(out);
	return names;
}

static void invent_addresses(uint64_t *addresses)
{
	for (size_t i = 0; i < QUESTIONS; i++)
		addresses[i] = (i < QUESTIONS / 2 ? CORE : MODULE) - 0x100 +
			       i % (QUESTIONS / 2) * 0x100 + 8 * random_below(32);
}

TEST(excerpt_gives_the_same_names_as_the_whole_file)
{
	for (int round = 0; round < 500; round++) {
		AUTO_VECTOR char_vector copy = {};
		AUTO_VECTOR char_vector excerpt = {};
		AUTO_FREE char *text = NULL;
		uint64_t addresses[QUESTIONS];
		size_t size;
		FILE *out = open_memstream(&text, &size);

		invent_symbols(out);
		fclose(out);
		invent_addresses(addresses);

		AUTO_FCLOSE FILE *kallsyms = fmemopen(text, size, "r");

		require(!kernel_symbols_condense(kallsyms, &copy) && copy.count < size);
		require(!kernel_symbols_excerpt(&copy, addresses, QUESTIONS, &excerpt));

		AUTO_FREE char *from_whole = resolve(text, size, addresses);
		AUTO_FREE char *from_excerpt = resolve(excerpt.items, excerpt.count, addresses);

		assert_non_null(strstr(from_whole, " f"));
		assert_string_equal(from_excerpt, from_whole);
		for (size_t i = 0; i < QUESTIONS; i++)
			assert_int_equal(kernel_symbols_in_core(&copy, addresses[i]),
					 addresses[i] - CORE < CODE_SIZE);
	}
}

TEST(hidden_addresses_give_an_empty_copy)
{
	char hidden[] = "0000000000000000 T _stext\n0000000000000000 t work\n";
	AUTO_FCLOSE FILE *kallsyms = fmemopen(hidden, strlen(hidden), "r");
	AUTO_VECTOR char_vector copy = {};
	AUTO_VECTOR char_vector excerpt = {};

	require(!kernel_symbols_condense(kallsyms, &copy));
	require(!kernel_symbols_excerpt(&copy, &(uint64_t){ CORE }, 1, &excerpt));
	assert_true(copy.count == 1 && excerpt.count == 1 && !kernel_symbols_in_core(&copy, CORE));
}

RUN_TESTS(T(excerpt_gives_the_same_names_as_the_whole_file), T(hidden_addresses_give_an_empty_copy))
