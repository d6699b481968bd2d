// SPDX-License-Identifier: BSD-2-Clause
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/shortage.h"

#define REPLACEMENT_CHARACTER 0xfffd

/* Returns the length of the character at @text, or 0 if it is not valid UTF-8 (RFC 3629). */
static size_t decode_utf8(const uint8_t *text, uint32_t *code)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };

	*code = text[0];
	if (text[0] < 0x80)
		return 1;
	if (text[0] < 0xc0 || text[0] >= 0xf8)
		return 0;

	size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;

	*code &= 0x7f >> length;
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (text[i] & 0x3f);
	}

	bool surrogate = *code >= 0xd800 && *code <= 0xdfff;

	return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

size_t text_encode(uint32_t character, char bytes[MAX_CHARACTER_SIZE])
{
	if (!character || character > 0x10ffff || character >> 11 == 0xd800 >> 11)
		character = REPLACEMENT_CHARACTER;

	size_t size = 1 + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

	for (size_t i = size - 1; i; i--, character >>= 6)
		bytes[i] = (char)(0x80 | (character & 0x3f));
	bytes[0] = (char)(size > 1 ? 0xff00 >> size | character : character);
	return size;
}

uint32_t text_join_surrogates(uint32_t high, uint32_t low)
{
	if (high >> 10 != 0xd800 >> 10 || low >> 10 != 0xdc00 >> 10)
		return 0;
	return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

static bool is_fit(uint32_t code, enum text_use use)
{
	bool control = code < 0x20 || (code >= 0x7f && code <= 0x9f);
	bool separator_or_direction =
		(code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);

	if (use == TEXT_DATA)
		return true;
	return !control && !separator_or_direction && !(use == TEXT_FOLDED && code == ';');
}

/* Escapes as much as fits, and moves *@rest past that. */
static size_t escape_some(char *out, size_t size, const char **rest, enum text_use use)
{
	const char *text = *rest;
	size_t used = 0;

	while (*text) {
		uint32_t code;
		size_t length = decode_utf8((const uint8_t *)text, &code);
		bool fit = length && is_fit(code, use);

		if (used + (fit ? length : strlen("\\xNN")) >= size)
			break;
		if (fit) {
			memcpy(out + used, text, length);
			used += length;
			text += length;
		} else {
			used += snprintf(out + used, size - used, "\\x%02x", (uint8_t)*text++);
		}
	}
	out[used] = '\0';
	*rest = text;
	return used;
}

size_t text_escape(char *out, size_t size, const char *text, enum text_use use)
{
	return escape_some(out, size, &text, use);
}

void text_print(FILE *stream, const char *text)
{
	char piece[256];

	while (*text)
		fwrite(piece, 1, escape_some(piece, sizeof(piece), &text, TEXT_TERMINAL), stream);
}

char *format_text(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0) {
		shortage_note(-ENOMEM);
		text = NULL;
	}
	va_end(arguments);
	return text;
}

bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && !strcmp(text + length - tail, suffix);
}

char *tidy_path(char *path)
{
	char *start = path + (*path == '/'), *end = start;
	size_t names = 0; /* components kept so far, which a ".." can remove */

	for (const char *at = start; *(at += strspn(at, "/"));) {
		size_t length = strcspn(at, "/");
		bool is_dot = length == 1 && *at == '.',
		     is_up = length == 2 && starts_with(at, "..");

		if (is_up && names) {
			end = memrchr(start, '/', end - start) ?: start;
			names--;
		} else if (!is_dot && !(is_up && start > path)) {
			if (end > start)
				*end++ = '/';
			end = (char *)memmove(end, at, length) + length;
			names += !is_up;
		}
		at += length;
	}
	*end = '\0';
	return path;
}

const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}
