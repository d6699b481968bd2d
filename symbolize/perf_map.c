// SPDX-License-Identifier: BSD-2-Clause
/* A perf map has a line "START SIZE NAME" for each piece of code, with both numbers in hex. */
#include "base/util.h"
#include "symbolize/jit_format.h"

/* As much of a line as is looked at. */
#define MAX_LINE (JIT_NAME_SIZE + 64)

static bool take_blanks(struct cursor *line)
{
	size_t before = line->left;

	while (line->left && (*line->at == ' ' || *line->at == '\t'))
		cursor_skip(line, 1);
	return line->left < before;
}

static int hex_digit(uint8_t byte)
{
	uint8_t letter = byte | 0x20;

	if (byte >= '0' && byte <= '9')
		return byte - '0';
	return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

/* The number and the blanks after it. */
static bool take_hex(struct cursor *line, uint64_t *number)
{
	size_t digits = 0;
	uint64_t value = 0;

	if (line->left > 2 && line->at[0] == '0' && (line->at[1] | 0x20) == 'x')
		cursor_skip(line, 2);
	for (int digit; digits < line->left && (digit = hex_digit(line->at[digits])) >= 0; digits++)
		value = value << 4 | digit;
	cursor_skip(line, digits);
	*number = value;
	return digits && digits <= 2 * sizeof(value) && take_blanks(line);
}

/* Leaves @line at the name. */
static bool take_range(struct cursor *line, struct jit_entry *entry)
{
	return take_hex(line, &entry->start) && take_hex(line, &entry->size) && line->left;
}

/* Cuts @text down to its first line. Returns false if that goes on past it. */
static bool cut_to_line(struct cursor *text)
{
	const uint8_t *end = text->left ? memchr(text->at, '\n', text->left) : NULL;

	if (end)
		text->left = end - text->at;
	return end;
}

/* The offset of the next line, or 0 if the one that @offset is in has no end yet. */
static uint64_t skip_line(struct file_window *file, uint64_t offset)
{
	for (struct cursor text; (text = file_window_at(file, offset, MAX_LINE)).left;
	     offset += text.left)
		if (cut_to_line(&text))
			return offset + text.left + 1;
	return 0;
}

/* Emptying the map of a running process, to save space, leaves a hole before its next line. */
static size_t count_zeros(struct cursor text)
{
	size_t count = 0;

	while (count < text.left && !text.at[count])
		count++;
	return count;
}

static uint64_t scan(struct file_window *file, uint64_t offset, jit_entry_fn *on_entry,
		     void *context)
{
	for (uint64_t next;; offset = next) {
		struct cursor line = file_window_at(file, offset, MAX_LINE);

		next = offset + count_zeros(line);
		if (next > offset)
			continue;

		struct jit_entry entry = { .record = offset };
		bool is_whole = cut_to_line(&line);

		next = offset + line.left + 1;

		bool is_entry = take_range(&line, &entry);

		if (!is_whole && !(next = skip_line(file, offset)))
			return offset;
		if (is_entry)
			on_entry(context, &entry);
	}
}

static bool is_before(const struct jit_entry *entry, const struct jit_query *query)
{
	return entry->record < query->map_size;
}

static bool describe(struct file_window *file, const struct jit_entry *entry, uint64_t address,
		     struct jit_symbol *symbol)
{
	struct cursor line = file_window_at(file, entry->record, MAX_LINE);
	struct jit_entry found;

	(void)address;
	cut_to_line(&line);
	if (!take_range(&line, &found) || found.start != entry->start || found.size != entry->size)
		return false;
	memcpy(symbol->raw_name, line.at, MIN(line.left, JIT_NAME_SIZE - 1));
	return true;
}

const struct jit_format perf_map_format = { scan, is_before, describe };
