// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/v8/v8_positions.h"

/* From this version, an entry's flags are in the lowest two bits of its step, and not its sign. */
#define UNSIGNED_STEPS 14

#define PREFIXES 2

struct v8_position v8_position_of(uint64_t bits)
{
	/* The lowest bit marks a position in C++. Both parts have 1 added. */
	if (bits & 1)
		return (struct v8_position){ -1, -1 };
	return (struct v8_position){ (int64_t)(bits >> 1 & 0x3fffffff) - 1,
				     (int32_t)(bits >> 31 & 0xffff) - 1 };
}

/* Each entry has two numbers, which are differences from the last. A sign is in the lowest bit. */
struct v8_position v8_position_at(struct cursor table, uint8_t major, int64_t offset)
{
	uint64_t bits = 0;

	for (int64_t at = -1; table.left;) {
		at += (uint32_t)cursor_uleb(&table) >> (major < UNSIGNED_STEPS ? 1 : 2);

		uint64_t change = cursor_uleb(&table);

		if (at > offset)
			break;
		bits += change >> 1 ^ -(change & 1);
	}
	return v8_position_of(bits);
}

int64_t v8_baseline_offset(struct cursor table, struct cursor bytecode, struct cursor sizes,
			   uint64_t offset)
{
	const size_t total = bytecode.left, kinds = sizes.left / (PREFIXES + 1);
	int64_t found = -1;

	for (uint64_t end = cursor_uleb(&table); end <= offset; end += cursor_uleb(&table)) {
		found = (int64_t)(total - bytecode.left);

		size_t kind = cursor_u8(&bytecode), row = kind < PREFIXES ? kind + 1 : 0;

		kind = row ? cursor_u8(&bytecode) : kind;
		if (!table.left || kind >= kinds ||
		    !cursor_skip(&bytecode, sizes.at[row * kinds + kind] - 1))
			return -1;
	}
	return found;
}
