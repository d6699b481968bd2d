// SPDX-License-Identifier: BSD-2-Clause
#include "symbolize/kallsyms.h"

#include <string.h>

#include "tests/unit/unit.h"

static int describe(void *context, size_t index, const struct kernel_symbol *symbol)
{
	return fprintf(context, "%s%s%s@%lx", index ? " " : "", symbol->name ?: "?",
		       symbol->module ?: "", symbol->offset) < 0;
}

static void check(char *symbols, char *modules, const uint64_t *addresses, size_t count,
		  const char *expected)
{
	char found[256] = "";
	AUTO_FCLOSE FILE *symbol_stream = fmemopen(symbols, strlen(symbols), "r");
	AUTO_FCLOSE FILE *module_stream = fmemopen(modules, strlen(modules), "r");
	AUTO_FCLOSE FILE *out = fmemopen(found, sizeof(found), "w");
	struct kernel_code code[] = { { 0x7000, 0x10, NULL },
				      { 0x7100, 0x20, "gone" },
				      { 0x7110, 0x20, "later" } };
	struct kernel_sources sources = { symbol_stream, module_stream,
					  &(kernel_code_list){ code, 3, 3 } };

	assert_int_equal(kallsyms_resolve(&sources, addresses, count, describe, out), 0);
	fflush(out);
	assert_string_equal(found, expected);
}

TEST(unsorted_symbols_name_only_their_own_code)
{
	static const uint64_t addresses[] = { 0x10,   0x1100, 0x11ff, 0x1200, 0x12ff,
					      0x1400, 0x5010, 0x5100, 0x6000 };

	check("5000 t in_module\t[fs]\n1400 T _etext\n1200 t second\n1200 t alias\n12f0 t __pfx_third\n"
	      "1300 t third\n1000 T _stext\n1100 T first\njunk\n",
	      "fs 256 0 - Live 0x5000\n", addresses, ARRAY_SIZE(addresses),
	      "?@0 first@100 first@1ff second@200 third@2ff ?@0 in_module[fs]@10 ?@0 ?@0");
}

TEST(hidden_addresses_name_nothing)
{
	check("0000 T _stext\n0000 T first\n0000 T _etext\n", "\n", (uint64_t[]){ 0x1100 }, 1,
	      "?@0");
}

TEST(bpf_programs_are_named_only_within_their_bounds)
{
	check("7000 t loaded\t[bpf]\n", "\n",
	      (uint64_t[]){ 0x700f, 0x7010, 0x7100, 0x7110, 0x7120 }, 5,
	      "loaded[bpf]@f ?@0 gone[bpf]@0 ?@0 later[bpf]@10");
}

RUN_TESTS(T(bpf_programs_are_named_only_within_their_bounds),
	  T(unsorted_symbols_name_only_their_own_code), T(hidden_addresses_name_nothing))
