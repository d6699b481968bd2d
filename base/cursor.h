/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A checked reader of little-endian binary data. A read past the end yields zero, empties the
 * cursor and sets ->failed, so a parser can read a group of fields and check once.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *at;
	size_t left;
	bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	return (struct cursor){ .at = data, .left = size };
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->left = 0;
	cursor->failed = true;
}

/* Steps over @size bytes and returns them, or NULL. */
static inline const void *cursor_skip(struct cursor *cursor, uint64_t size)
{
	if (cursor->failed || size > cursor->left) {
		cursor_fail(cursor);
		return NULL;
	}

	const uint8_t *start = cursor->at;

	/* An empty cursor may point at NULL, and in C even NULL + 0 is undefined. */
	cursor->at = size ? start + size : start;
	cursor->left -= size;
	return start;
}

/* Steps over @size bytes and returns a cursor over them. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
	const void *data = cursor_skip(cursor, size);

	return data ? cursor_over(data, size) : (struct cursor){ .failed = true };
}

/* An integer of 1 to 8 bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
	const void *data = cursor_skip(cursor, size);
	uint64_t value = 0;

	if (data)
		memcpy(&value, data, size);
	return value;
}

static inline int64_t sign_extend(uint64_t value, size_t bits)
{
	uint64_t sign = UINT64_C(1) << (bits - 1) % 64;

	return (int64_t)(((value & (2 * sign - 1)) ^ sign) - sign);
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t size)
{
	return sign_extend(cursor_unsigned(cursor, size), 8 * size);
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	return cursor_unsigned(cursor, 1);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	return cursor_unsigned(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	return cursor_unsigned(cursor, 8);
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned int bits = 7; bits <= 70; bits += 7) {
		uint8_t byte = cursor_u8(cursor);

		value |= (uint64_t)(byte & 0x7f) << (bits - 7);
		if (!(byte & 0x80))
			return is_signed && bits < 64 ? (uint64_t)sign_extend(value, bits) : value;
	}
	cursor_fail(cursor);
	return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
	return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
	return (int64_t)cursor_leb128(cursor, true);
}

/* A NUL-terminated string; "" on failure. */
static inline const char *cursor_string(struct cursor *cursor)
{
	size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;
	const char *string = cursor_skip(cursor, length + 1);

	return string ?: "";
}
