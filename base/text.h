/* SPDX-License-Identifier: BSD-2-Clause */
/* Escaping and small string helpers. Names of threads, files and symbols can hold any bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* The most that text_escape() can write for @length bytes, with the NUL. */
#define TEXT_ESCAPED_SIZE(length) (4 * (length) + 1)

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum text_use {
	TEXT_DATA,     /* valid UTF-8 */
	TEXT_TERMINAL, /* valid UTF-8 without control characters */
	TEXT_FOLDED,   /* like TEXT_TERMINAL, and without semicolons */
};

/*
 * Copies @text to @out, writing each byte that is unfit for @use as \xNN. Stops between two
 * characters if @size is too small. Returns the length of the copy.
 */
size_t text_escape(char *out, size_t size, const char *text, enum text_use use);

#define MAX_CHARACTER_SIZE 4

/* Writes a character as UTF-8, or U+FFFD for what is none or is NUL. Returns how many bytes. */
size_t text_encode(uint32_t character, char bytes[MAX_CHARACTER_SIZE]);

/* The character that two UTF-16 code units stand for together, or 0 if they are no such pair. */
uint32_t text_join_surrogates(uint32_t high, uint32_t low);

/* Writes all of @text, escaped for a terminal. */
void text_print(FILE *stream, const char *text);

/* Like asprintf(). The caller frees the result, which is NULL if out of memory. */
__attribute__((format(printf, 1, 2))) char *format_text(const char *format, ...);

bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);

/* Removes "." and "NAME/.." from @path in place, without asking the file system. Returns @path. */
char *tidy_path(char *path);

/* What follows the last slash. */
const char *base_name(const char *path);
