// SPDX-License-Identifier: BSD-2-Clause
/* What JITs and the kernel say about their code. */
#include "symbolize/jit_map.h"
#include "symbolize/kallsyms.h"
#include "tests/fuzz/fuzz.h"

/* The seeds have their code at these addresses. */
#define QUERIES	   16
#define FIRST_CODE 0x1000
#define CODE_STEP  0x48

static int keep_jit_name(void *context, size_t query, const struct jit_symbol *symbol)
{
	char **names = context;

	check(!names[query] && memchr(symbol->name, 0, sizeof(symbol->name)));
	check(memchr(symbol->file, 0, sizeof(symbol->file)));
	names[query] = strdup(symbol->name);
	return 0;
}

static void free_names(char *(*names)[QUERIES])
{
	for (size_t i = 0; i < QUERIES; i++)
		free((*names)[i]);
}

#define AUTO_NAMES CLEANUP(free_names)

static void resolve_jit(struct cursor file, const struct jit_format *format,
			struct jit_index *index, char **names)
{
	struct jit_query queries[QUERIES];
	uint64_t end = 0;

	for (size_t i = 0; i < QUERIES; i++)
		queries[i] = (struct jit_query){ FIRST_CODE + CODE_STEP * i, i % 2 ? JIT_LATEST : i,
						 i % 3 * 64, i % 2 * i, i % 3 * 16 };
	check(!jit_map_resolve(input_fd(file), format, index, queries, QUERIES, keep_jit_name,
			       names));
	vector_for_each(span, &index->spans) {
		check(end <= span->start && span->start < span->end);
		end = span->end;
	}
}

/* A file that is read as it grows must give the latest names that it gives when read at once. */
FUZZ(jit)
{
	bool is_dump = input.left && *input.at == 'D';
	const struct jit_format *format = is_dump ? &jitdump_format : &perf_map_format;
	AUTO_NAMES char *early[QUERIES] = {}, *late[QUERIES] = {}, *whole[QUERIES] = {};
	struct jit_index kept = {}, fresh = {};

	resolve_jit(cursor_over(input.at, input.left / 2), format, &kept, early);
	resolve_jit(input, format, &kept, late);
	resolve_jit(input, format, &fresh, whole);
	for (size_t i = 1; i < QUERIES; i += 2)
		check(!strcmp(late[i] ?: "", whole[i] ?: ""));
	vector_deinit(&kept.spans);
	vector_deinit(&fresh.spans);
}

static int check_kernel_name(void *context, size_t index, const struct kernel_symbol *symbol)
{
	(void)context;
	check(index < QUERIES && (!symbol->name || symbol->offset < symbol->code_size));
	is_utf8(symbol->name ?: "");
	return 0;
}

/* /proc/modules, a form feed, and /proc/kallsyms. */
FUZZ(kallsyms)
{
	AUTO_FCLOSE FILE *modules = input_stream(take_until(&input, '\f'));
	AUTO_FCLOSE FILE *symbols = input_stream(input);
	struct kernel_code code[] = { { 0x1380, 0x40, NULL }, { 0x13c0, 0x80, "bpf_prog" } };
	kernel_code_list programs = { .items = code, .count = ARRAY_SIZE(code) };
	uint64_t addresses[QUERIES];

	for (size_t i = 0; i < QUERIES; i++)
		addresses[i] = FIRST_CODE + CODE_STEP * i;
	check(!kallsyms_resolve(&(struct kernel_sources){ symbols, modules, &programs }, addresses,
				QUERIES, check_kernel_name, NULL));
}
