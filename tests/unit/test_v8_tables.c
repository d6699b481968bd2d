// SPDX-License-Identifier: BSD-2-Clause
#include <locale.h>
#include <uchar.h>

#include "base/text.h"
#include "tests/unit/unit.h"
#include "user/runtime/v8/v8_positions.h"

#define ENTRIES 40

static uint8_t *put_number(uint8_t *to, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		*to++ = 0x80 | (uint8_t)number;
	*to++ = number;
	return to;
}

static uint64_t zigzag(int64_t number)
{
	return number < 0 ? 2 * (uint64_t)-number - 1 : 2 * (uint64_t)number;
}

static void check_random_table(uint8_t major)
{
	struct v8_position positions[ENTRIES + 1] = { { -1, -1 } };
	int64_t offsets[ENTRIES + 1] = { -1 }, last = 0;
	uint8_t table[ENTRIES * 16], *end = table;

	for (int i = 1; i <= ENTRIES; i++) {
		int64_t step = (int64_t)random_below(300) + (i == 1);

		offsets[i] = offsets[i - 1] + step;
		positions[i] = (struct v8_position){ (int64_t)random_below(1 << 29),
						     (int32_t)random_below(500) - 1 };

		int64_t bits = (positions[i].offset + 1) * 2 + ((positions[i].call + 1L) << 31);

		end = put_number(end, major < 14 ? zigzag(random_below(2) ? step : -step - 1) :
						   4 * step + random_below(4));
		end = put_number(end, zigzag(bits - last));
		last = bits;
	}
	for (int64_t offset = -1, i = 0; offset < offsets[ENTRIES] + 9; offset++) {
		struct v8_position found =
			v8_position_at(cursor_over(table, end - table), major, offset);

		while (i < ENTRIES && offsets[i + 1] <= offset)
			i++;
		assert_int_equal(found.offset, positions[i].offset);
		assert_int_equal(found.call, positions[i].call);
	}
}

TEST(each_offset_has_the_last_position_that_is_not_after_it)
{
	for (int round = 0; round < 20; round++)
		check_random_table(round % 2 ? 13 : 14);
}

TEST(baseline_code_leads_to_its_bytecode_also_after_a_prefix)
{
	/* Kinds 0 and 1 are the prefixes. Kind 2 has one operand, and kind 3 has none. */
	static const uint8_t sizes[] = { 1, 1, 2, 1, 1, 1, 3, 1, 1, 1, 5, 1 };
	static const uint8_t bytecode[] = { 2, 9, 0, 2, 9, 9, 3, 1, 2, 9, 9, 9, 9, 3 };
	static const uint8_t table[] = { 2, 1, 2, 0, 3, 1 };
	static const int64_t expected[] = { -1, -1, 0, 2, 2, 7, 7, 7, 13, -1 };

	for (size_t offset = 0; offset < ARRAY_SIZE(expected); offset++)
		assert_int_equal(v8_baseline_offset(cursor_over(table, sizeof(table)),
						    cursor_over(bytecode, sizeof(bytecode)),
						    cursor_over(sizes, sizeof(sizes)), offset),
				 expected[offset]);
}

TEST(characters_become_what_the_c_library_writes)
{
	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	for (uint32_t character = 1; character <= 0x10ffff; character += 1 + random_below(40)) {
		char ours[MAX_CHARACTER_SIZE], theirs[8];
		size_t size = c32rtomb(theirs, character, &(mbstate_t){});

		if (size == (size_t)-1)
			size = c32rtomb(theirs, 0xfffd, &(mbstate_t){});
		assert_int_equal(text_encode(character, ours), size);
		assert_memory_equal(ours, theirs, size);
	}
}

RUN_TESTS(T(each_offset_has_the_last_position_that_is_not_after_it),
	  T(baseline_code_leads_to_its_bytecode_also_after_a_prefix),
	  T(characters_become_what_the_c_library_writes))
