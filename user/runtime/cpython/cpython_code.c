// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/cpython/cpython_code.h"

#include "base/text.h"

#define INSTRUCTION_SIZE 2

#define NO_LINE_3_10 (-128)

/* The kinds of entry since 3.11. Those below the first stay on their line. */
enum entry_kind {
	ONE_LINE = 10, /* and the next two, which go on by 1 and 2 lines */
	NO_COLUMNS = 13,
	LONG_FORM,
	NO_LOCATION,
};

/* Pairs of bytes: how far the address goes on, and the line from there. */
static int64_t line_3_9(struct cursor table, int64_t line, int64_t offset)
{
	while (table.left >= 2 && (offset -= cursor_u8(&table)) >= 0)
		line += cursor_signed(&table, 1);
	return line;
}

/* Pairs of bytes: the size of a range, and how far the line has gone on for it. */
static int64_t line_3_10(struct cursor table, int64_t line, int64_t offset)
{
	while (table.left >= 2) {
		offset -= cursor_u8(&table);

		int64_t step = cursor_signed(&table, 1);

		line += step == NO_LINE_3_10 ? 0 : step;
		if (offset < 0)
			return step == NO_LINE_3_10 ? 0 : line;
	}
	return 0;
}

/* Six bits to a byte, low ones first, with the sign in the lowest. */
static int64_t signed_varint(struct cursor *table)
{
	uint64_t value = 0;
	uint8_t byte = 0x40;

	for (int shift = 0; byte & 0x40 && shift < 36; shift += 6) {
		byte = cursor_u8(table);
		value |= (uint64_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Only the first byte of an entry has its top bit set. It holds a kind, and a range's size. */
static int64_t line_3_11(struct cursor table, int64_t line, int64_t offset)
{
	while (table.left) {
		uint8_t first = cursor_u8(&table), kind = first >> 3 & 0xf;

		if (!(first & 0x80))
			continue;
		if (kind == NO_COLUMNS || kind == LONG_FORM)
			line += signed_varint(&table);
		else if (kind >= ONE_LINE && kind < NO_COLUMNS)
			line += kind - ONE_LINE;
		offset -= INSTRUCTION_SIZE * (int64_t)((first & 7) + 1);
		if (offset < 0)
			return kind == NO_LOCATION || table.failed ? 0 : line;
	}
	return 0;
}

int64_t cpython_line(uint32_t minor, struct cursor table, int32_t first_line, int32_t position)
{
	/* It has not begun. */
	if (position < 0)
		return first_line;
	if (minor == 9)
		return line_3_9(table, first_line, position);
	if (minor == 10)
		return line_3_10(table, first_line, (int64_t)position * INSTRUCTION_SIZE);
	return line_3_11(table, first_line, position);
}

static size_t encode(uint32_t character, char bytes[MAX_CHARACTER_SIZE])
{
	if (character >> 7 != 0xdc80 >> 7)
		return text_encode(character, bytes);
	bytes[0] = (char)character;
	return 1;
}

char *cpython_text(char *out, size_t size, const uint8_t *data, struct code_text text)
{
	size_t width = text.character_size;
	struct cursor characters =
		cursor_over(data, width == 1 || width == 2 || width == 4 ? text.size : 0);
	const char *end = out + size - 1;
	char bytes[MAX_CHARACTER_SIZE];

	while (characters.left && characters.left >= width) {
		size_t length = encode(cursor_unsigned(&characters, width), bytes);

		if (length > (size_t)(end - out))
			break;
		out = mempcpy(out, bytes, length);
	}
	*out = '\0';
	return out + 1;
}
