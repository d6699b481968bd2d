// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>

#include "base/cursor.h"
#include "base/interner.h"
#include "tests/unit/unit.h"

TEST(hashmap_agrees_with_an_array_through_random_changes)
{
	CLEANUP(hashmap_deinit) struct hashmap map = {};
	uint64_t model[600] = {};

	for (int step = 0; step < 200000; step++) {
		uint64_t key = random_below(ARRAY_SIZE(model));
		const struct hashmap_entry *entry = hashmap_find(&map, key << 32);

		assert_int_equal(entry ? entry->number : 0, model[key]);
		model[key] = random_below(3) ? step + 1 : 0;
		if (model[key])
			assert_int_equal(hashmap_put(&map, key << 32, model[key]), 0);
		else
			hashmap_remove(&map, key << 32);
	}
	hashmap_for_each(entry, &map) {
		assert_int_equal(entry->number, model[entry->key >> 32]);
		model[entry->key >> 32] = 0;
	}
	assert_memory_equal(model, (uint64_t[ARRAY_SIZE(model)]){}, sizeof(model));
}

TEST(hashmap_refuses_its_one_reserved_key)
{
	CLEANUP(hashmap_deinit) struct hashmap map = {};

	assert_int_equal(hashmap_put(&map, 0, 1), 0);
	assert_int_equal(hashmap_put(&map, HASHMAP_NO_KEY, 1), -EINVAL);
	assert_null(hashmap_find(&map, HASHMAP_NO_KEY));
}

TEST(interner_numbers_in_order_of_arrival)
{
	CLEANUP(interner_deinit) struct interner interner = {};
	char text[16];

	for (int round = 0; round < 2; round++)
		for (int i = 0; i < 5000; i++)
			assert_int_equal(interner_add(&interner, text, sprintf(text, "%d", i)), i);
	assert_string_equal(interner_data(&interner, 1234), "1234");
	assert_int_equal((uintptr_t)interner_data(&interner, 1234) % 8, 0);
	assert_int_equal(interner_find(&interner, "1\0", 2), -ENOENT);
	assert_int_equal(interner_add(&interner, NULL, 0), 5000);
	assert_int_equal(interner_find(&interner, "", 0), 5000);
}

TEST(splice_replaces_a_run)
{
	AUTO_VECTOR VECTOR(char) text = {};

	require(!vector_splice(&text, 0, 0, "a slow fox", 11));
	require(!vector_splice(&text, 2, 4, "rather quick", 12));
	require(!vector_splice(&text, 2, 7, NULL, 0));
	assert_string_equal(text.items, "a quick fox");
	assert_int_equal(text.count, 12);
}

/* The examples are those of DWARF 5, section 7.6. */
TEST(cursor_reads_leb128)
{
	struct cursor cursor = cursor_over("\x7f\x80\x01\xb9\x64\x7e\xff\x00\x81\x7f\xff\x7e", 12);

	assert_int_equal(cursor_uleb(&cursor), 127);
	assert_int_equal(cursor_uleb(&cursor), 128);
	assert_int_equal(cursor_uleb(&cursor), 12857);
	assert_int_equal(cursor_sleb(&cursor), -2);
	assert_int_equal(cursor_sleb(&cursor), 127);
	assert_int_equal(cursor_sleb(&cursor), -127);
	assert_int_equal(cursor_sleb(&cursor), -129);
	assert_false(cursor.failed || cursor.left);
}

TEST(cursor_stays_failed_after_the_end)
{
	struct cursor cursor = cursor_over("abc", 3);

	assert_string_equal(cursor_string(&cursor), "");
	assert_true(cursor.failed);
	assert_int_equal(cursor_u8(&cursor), 0);

	cursor = cursor_over("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01", 11);
	cursor_uleb(&cursor);
	assert_true(cursor.failed);
}

RUN_TESTS(T(hashmap_agrees_with_an_array_through_random_changes),
	  T(hashmap_refuses_its_one_reserved_key), T(interner_numbers_in_order_of_arrival),
	  T(splice_replaces_a_run), T(cursor_reads_leb128), T(cursor_stays_failed_after_the_end))
