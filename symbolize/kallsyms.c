// SPDX-License-Identifier: BSD-2-Clause
/*
 * The kernel has over 100,000 symbols, and a profile needs a few hundred, so we build no table. For
 * each line of kallsyms, we find the first wanted address at or above the symbol. That address
 * keeps the nearest such symbol.
 */
#include "symbolize/kallsyms.h"

#include <errno.h>

#include "base/text.h"
#include "base/util.h"
#include "base/vector.h"

/*
 * These symbols name the padding before a function. An interrupt at the function's first byte seems
 * to return there.
 */
#define PADDING_PREFIX "__pfx_"

/* All programs share one mapping, and the kernel gives a size 32 bits. */
#define MAX_PROGRAM_SIZE (UINT64_C(1) << 32)

struct candidate {
	uint64_t start;
	char *line; /* "t name" or "t name\t[module]" */
};

struct module_range {
	char module[64];
	uint64_t start, end;
};

struct resolver {
	struct candidate *nearest;
	struct module_range core;
	VECTOR(struct module_range) modules;
};

static int read_symbols(struct resolver *resolver, FILE *kallsyms, const uint64_t *addresses,
			size_t count)
{
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	while (kallsyms && getline(&line, &size, kallsyms) > 0) {
		char *rest;
		uint64_t start = strtoull(line, &rest, 16);

		rest[strcspn(rest, "\n")] = '\0';
		if (!start || strlen(rest++) < strlen(" t x"))
			continue;
		if (!strcmp(rest + 2, "_stext"))
			resolver->core.start = start;
		if (!strcmp(rest + 2, "_etext") || !strcmp(rest + 2, "_einittext"))
			resolver->core.end = MAX(resolver->core.end, start);

		/* Of aliases, the kernel lists the best first. */
		size_t i = bisect(a, count, addresses[a] >= start);

		if (i == count || start <= resolver->nearest[i].start)
			continue;
		free(resolver->nearest[i].line);
		resolver->nearest[i] = (struct candidate){ start, strdup(rest) };
		if (!resolver->nearest[i].line)
			return -ENOMEM;
	}

	/*
	 * After a partial read, addresses would get their neighbours' names, so that is an error.
	 */
	return kallsyms && !feof(kallsyms) ? -ENOMEM : 0;
}

/* "name size users used-by state 0xaddress" */
static int read_modules(struct resolver *resolver, FILE *modules)
{
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	while (modules && getline(&line, &size, modules) > 0) {
		const char *address = strstr(line, " 0x");
		size_t name_length = strcspn(line, " ");
		struct module_range range;

		if (!address)
			continue;
		snprintf(range.module, sizeof(range.module), "[%.*s]", (int)name_length, line);
		range.start = strtoull(address, NULL, 16);
		range.end = range.start + strtoull(line + name_length, NULL, 10);
		if (vector_push(&resolver->modules, range))
			return -ENOMEM;
	}
	return modules && !feof(modules) ? -ENOMEM : 0;
}

static const struct module_range *find_range(const struct resolver *resolver, const char *module)
{
	if (!module)
		return &resolver->core;
	vector_for_each(range, &resolver->modules)
		if (!strcmp(range->module, module))
			return range;
	return NULL;
}

/* kallsyms gives no sizes, so a symbol applies only within its own module or the kernel's text. */
static struct kernel_symbol interpret(const struct resolver *resolver, const char *line,
				      const char *module, uint64_t address)
{
	const struct module_range *range = line ? find_range(resolver, module) : NULL;

	if (!range || !strchr("tTwW", line[0]) || address < range->start || address >= range->end)
		return (struct kernel_symbol){};
	return (struct kernel_symbol){
		.name = line + 2 +
			(starts_with(line + 2, PADDING_PREFIX) ? strlen(PADDING_PREFIX) : 0),
		.module = module,
		.offset = address - range->start,
		.code_size = range->end - range->start,
	};
}

/* BPF programs can lie within a module's range, so they win. @line is the symbol at @start. */
static void find_program(const kernel_code_list *programs, const char *line, uint64_t start,
			 uint64_t address, struct kernel_symbol *symbol)
{
	size_t matches = 0;

	vector_for_each(program, programs) {
		if (address - program->start >= program->size)
			continue;

		const char *listed = line && start == program->start ? line + 2 : "";
		const char *name = program->name ?: listed;

		*symbol = (struct kernel_symbol){};
		if (!matches++ && *name)
			*symbol = (struct kernel_symbol){ name, "[bpf]", address - program->start,
							  MAX_PROGRAM_SIZE };
	}
}

int kallsyms_resolve(const struct kernel_sources *sources, const uint64_t *addresses, size_t count,
		     kernel_symbol_fn *found, void *context)
{
	struct resolver resolver = { .nearest = calloc(count + 1, sizeof(*resolver.nearest)) };

	if (!resolver.nearest)
		return -ENOMEM;

	int err = read_symbols(&resolver, sources->kallsyms, addresses, count);
	char *line = NULL, *module = NULL;
	uint64_t start = 0;

	err = err ?: read_modules(&resolver, sources->modules);
	for (size_t i = 0; !err && i < count; i++) {
		if (resolver.nearest[i].line) {
			start = resolver.nearest[i].start;
			module = resolver.nearest[i].line;
			line = strsep(&module, "\t");
		}

		struct kernel_symbol symbol = interpret(&resolver, line, module, addresses[i]);

		if (!symbol.name || symbol.module)
			find_program(sources->programs, line, start, addresses[i], &symbol);
		err = found(context, i, &symbol);
	}
	for (size_t i = 0; i < count; i++)
		free(resolver.nearest[i].line);
	free(resolver.nearest);
	vector_deinit(&resolver.modules);
	return err;
}
