// SPDX-License-Identifier: BSD-2-Clause
#include "symbolize/symtab.h"

#include "base/elf/elf_symbols.h"
#include "base/util.h"

/*
 * These bound the work, since a forged table could make every symbol cover every address. A real
 * one has a few aliases for most functions, and thousands for tiny ones that the linker has merged.
 */
#define MAX_CANDIDATES_PER_QUERY  256
#define MAX_CANDIDATES_PER_SYMBOL 16

/* Most symbols are far from any query, which a table of the queries' pages shows at once. */
#define FILTER_PAGE  4096
#define FILTER_SLOTS 8192

/* Only this much of a name is compared, which also bounds the work. */
#define COMPARED_LENGTH 256

static size_t plain_length(const char *name)
{
	size_t length = 0;

	while (length < COMPARED_LENGTH && name[length] && name[length] != '@')
		length++;
	return length;
}

static size_t underscores(const char *name)
{
	size_t count = 0;

	while (count < 4 && name[count] == '_')
		count++;
	return count;
}

/* Prefers the name that a programmer would call: malloc, not __libc_malloc. */
static int compare_aliases(const char *a, const char *b)
{
	int order = COMPARE(underscores(a), underscores(b));

	order = order ?: COMPARE(plain_length(a), plain_length(b));
	return order ?: strncmp(a, b, COMPARED_LENGTH);
}

/* Prefers the innermost symbol, and among aliases the best name. */
static bool is_better(const struct symtab_query *new, const struct symtab_query *old)
{
	if (!old->name)
		return true;
	if (!new->size != !old->size)
		return new->size;
	if (new->start != old->start)
		return new->start > old->start;
	if (new->is_local != old->is_local)
		return old->is_local;
	return compare_aliases(new->name, old->name) < 0;
}

static bool covers(const struct symtab_query *symbol, const struct symtab_query *query)
{
	return symbol->size ? query->address - symbol->start < symbol->size :
			      query->function_start <= symbol->start;
}

static bool is_code(const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	/* Assembly often leaves out the type. With no size either, it is only a label. */
	return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
	       (type == STT_FUNC || type == STT_GNU_IFUNC ||
		(type == STT_NOTYPE && symbol->st_size));
}

/* A binary search without branches. The symbols come in no order, so branches would mispredict. */
static size_t first_at_or_after(const struct symtab_query *queries, size_t count, uint64_t address)
{
	size_t first = 0;

	for (size_t half; (half = count / 2); count -= half)
		first += half & -(size_t)(queries[first + half - 1].address < address);
	return first + (count && queries[first].address < address);
}

static size_t page_slot(uint64_t address)
{
	return address / FILTER_PAGE % FILTER_SLOTS;
}

/* A symbol that is smaller than a page lies in two at most. */
static bool may_cover(const bool *has_query, uint64_t start, uint64_t size)
{
	return has_query[page_slot(start)] || has_query[page_slot(start + size)] || !size ||
	       size > FILTER_PAGE;
}

void symtab_search(const struct elf_file *elf, uint32_t type, struct symtab_query *queries,
		   size_t count)
{
	/* On 32-bit Arm, the low bit says that a function is Thumb code. */
	uint64_t address_mask = elf->header.e_machine == EM_ARM ? ~UINT64_C(1) : UINT64_MAX;
	size_t budget = count * MAX_CANDIDATES_PER_QUERY;
	struct elf_symbols symbols;
	bool has_query[FILTER_SLOTS] = {};
	GElf_Sym symbol;

	for (size_t i = 0; i < count; i++)
		has_query[page_slot(queries[i].address)] = true;
	elf_symbols_start(&symbols, elf, type);
	while (elf_symbols_next(&symbols, &symbol)) {
		uint64_t start = symbol.st_value & address_mask;

		budget += MAX_CANDIDATES_PER_SYMBOL;
		if (!may_cover(has_query, start, symbol.st_size) || !is_code(&symbol))
			continue;

		size_t first = first_at_or_after(queries, count, start);
		struct symtab_query found = {
			.start = start,
			.size = symbol.st_size,
			.is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
		};

		for (size_t i = first; i < count && covers(&found, &queries[i]); i++) {
			found.name = found.name ?: elf_symbols_name(&symbols, &symbol);
			if (!*found.name)
				break;
			if (!budget--)
				return;
			found.address = queries[i].address;
			found.function_start = queries[i].function_start;
			if (is_better(&found, &queries[i]))
				queries[i] = found;
		}
	}
}

int symtab_list(const struct elf_file *elf, uint32_t type, symbol_list *list)
{
	struct elf_symbols symbols;
	GElf_Sym symbol;

	elf_symbols_start(&symbols, elf, type);
	while (elf_symbols_next(&symbols, &symbol)) {
		int kind = GELF_ST_TYPE(symbol.st_info);

		if (!is_code(&symbol) || kind == STT_NOTYPE)
			continue;

		struct code_symbol found = { elf_symbols_name(&symbols, &symbol), symbol.st_value,
					     symbol.st_size,
					     GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
					     kind == STT_GNU_IFUNC };

		if (*found.name && vector_push(list, found))
			return -ENOMEM;
	}
	return 0;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct code_symbol *a = left, *b = right;
	int order = COMPARE(a->address, b->address) ?: COMPARE(a->is_ifunc, b->is_ifunc);

	order = order ?: COMPARE(a->is_local, b->is_local);
	return order ?: compare_aliases(a->name, b->name);
}

void symtab_sort(symbol_list *list)
{
	vector_sort(list, compare_symbols);
}
