// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/kernel_symbols.h"

#include <errno.h>

#include "base/text.h"
#include "base/util.h"

/* Padding before a function, which is given the function's name. */
#define PADDING_PREFIX "__pfx_"

/* A line of "ADDRESS TYPE NAME", by its offsets in the whole text. */
struct line {
	uint64_t address;
	uint32_t start, name, end;
};

typedef VECTOR(struct line) line_list;

static int append(char_vector *bytes, const char *start, const char *end)
{
	return vector_splice(bytes, bytes->count, 0, start, end - start);
}

static int read_lines(FILE *kallsyms, char_vector *text, line_list *lines)
{
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	for (ssize_t length; kallsyms && (length = getline(&line, &size, kallsyms)) > 0;) {
		char *rest;
		uint64_t address = strtoull(line, &rest, 16);
		uint32_t start = text->count, name = start + (rest - line) + strlen(" t ");

		if (!address || name >= start + length || line[length - 1] != '\n')
			continue;
		if (append(text, line, line + length + 1) ||
		    vector_push(lines, (struct line){ address, start, name, start + length }))
			return -ENOMEM;
	}
	return 0;
}

/* Of aliases, the kernel lists the best first. */
static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(a->start, b->start);
}

/* The kernel's own come in order. Those of modules and BPF programs, which follow, do not. */
static void sort_lines(line_list *lines)
{
	size_t sorted = MIN(lines->count, 1);

	while (sorted < lines->count &&
	       lines->items[sorted - 1].address <= lines->items[sorted].address)
		sorted++;
	for (size_t i = sorted; i < lines->count; i++)
		while (sorted && lines->items[sorted - 1].address > lines->items[i].address)
			sorted--;
	if (sorted < lines->count)
		qsort(lines->items + sorted, lines->count - sorted, sizeof(*lines->items),
		      compare_lines);
}

static bool is_bound(const char *name)
{
	return !strcmp(name, "_stext\n") || !strcmp(name, "_etext\n") ||
	       !strcmp(name, "_einittext\n");
}

static bool is_code(const char *name)
{
	return strchr("tTwW", name[-2]);
}

/* Data matters only where it ends the code before it. */
static bool changes_the_name(const char *previous, const char *name)
{
	if (!is_code(name))
		return is_code(previous);
	return !starts_with(previous, PADDING_PREFIX) ||
	       strcmp(previous + strlen(PADDING_PREFIX), name) != 0;
}

int kernel_symbols_condense(FILE *kallsyms, char_vector *copy)
{
	AUTO_VECTOR char_vector all = {};
	AUTO_VECTOR line_list lines = {};
	const struct line *kept = NULL;
	int err = read_lines(kallsyms, &all, &lines);
	const char *text = all.items;

	if (!text)
		return err ?: vector_push(copy, '\n');
	sort_lines(&lines);
	vector_for_each(line, &lines)
		if (is_bound(text + line->name))
			err = err ?: append(copy, text + line->start, text + line->end);
	err = err ?: vector_push(copy, '\n');
	vector_for_each(line, &lines) {
		/* A bound that is an alias would take the place of a line that was left out. */
		bool has_alias =
			line + 1 < lines.items + lines.count && line[1].address == line->address;

		if (kept && line[-1].address == line->address)
			continue;
		if (kept && !has_alias && !changes_the_name(text + kept->name, text + line->name))
			continue;
		err = err ?: append(copy, text + line->start, text + line->end);
		kept = line;
	}
	return err;
}

static const char *next_line(const char *line)
{
	return (const char *)rawmemchr(line, '\n') + 1;
}

static const char *end_of_bounds(const char_vector *copy)
{
	const char *line = copy->items;

	while (*line != '\n')
		line = next_line(line);
	return line;
}

bool kernel_symbols_in_core(const char_vector *copy, uint64_t address)
{
	if (!copy->count || *copy->items == '\n' || address < strtoull(copy->items, NULL, 16))
		return false;
	for (const char *line = copy->items; *line != '\n'; line = next_line(line))
		if (address < strtoull(line, NULL, 16))
			return true;
	return false;
}

/* The line that holds @byte. There is always a newline before it. */
static const char *line_at(const char *byte)
{
	while (byte[-1] != '\n')
		byte--;
	return byte;
}

int kernel_symbols_excerpt(const char_vector *copy, const uint64_t *addresses, size_t count,
			   char_vector *excerpt)
{
	if (!copy->count)
		return 0;

	const char *sorted = end_of_bounds(copy) + 1;
	size_t size = copy->items + copy->count - sorted, done = 0;

	for (size_t i = 0; i < count; i++) {
		size_t end =
			bisect(at, size, strtoull(line_at(sorted + at), NULL, 16) > addresses[i]);

		if (end > done && append(excerpt, line_at(sorted + end - 1), sorted + end))
			return -ENOMEM;
		done = end;
	}

	/* Last, so that they yield to their aliases as they do in the whole file. */
	return append(excerpt, copy->items, sorted);
}
