// SPDX-License-Identifier: BSD-2-Clause
#include "base/recent_set.h"
#include "tests/unit/unit.h"

TEST(what_is_not_added_again_goes_at_the_second_ageing)
{
	struct recent_set set = {};

	assert_false(recent_set_add(&set, 10));
	assert_false(recent_set_add(&set, UINT64_MAX));
	assert_false(recent_set_add(&set, 30));
	recent_set_age(&set);
	assert_true(recent_set_add(&set, UINT64_MAX));
	assert_true(recent_set_add(&set, 30));
	recent_set_remove(&set, 30);
	assert_false(recent_set_has(&set, 30));
	assert_true(recent_set_has(&set, 10));
	recent_set_age(&set);
	assert_false(recent_set_has(&set, 10));
	assert_true(recent_set_has(&set, UINT64_MAX));
	recent_set_deinit(&set);
}

TEST(endless_hashes_fill_it_no_further_and_leave_the_one_in_use)
{
	struct recent_set set = {};

	recent_set_add(&set, 0);
	for (uint64_t i = 1; i < UINT64_C(5) * RECENT_SET_TURN; i++) {
		assert_false(recent_set_add(&set, 2 * i));
		assert_true(i % 1000 || recent_set_add(&set, 0));
		assert_in_range(set.newer.count + set.older.count, 1, 2 * RECENT_SET_TURN);
	}
	recent_set_deinit(&set);
}

RUN_TESTS(T(what_is_not_added_again_goes_at_the_second_ageing),
	  T(endless_hashes_fill_it_no_further_and_leave_the_one_in_use))
