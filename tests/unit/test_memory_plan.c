// SPDX-License-Identifier: BSD-2-Clause
#include "tests/unit/unit.h"
#include "user/capture/config/memory_plan.h"

static uint64_t perhaps(uint64_t value)
{
	return random_below(3) ? 0 : value;
}

static struct memory_needs random_needs(void)
{
	return (struct memory_needs){
		.cpus = 1 + random_below(512),
		.threads = perhaps(16384),
		.profiles = 2 + random_below(3),
		.has_events = random_below(2),
		.ring_size = perhaps(4 * KIB << random_below(16)),
		.table_memory = perhaps((4 + random_below(100)) * MIB),
		.map_entries = perhaps(1 + random_below(1 << 22)),
		.max_stacks = perhaps(1 + random_below(1 << 22)),
	};
}

TEST(the_shares_fit_the_budget_and_choices_are_kept)
{
	for (int i = 0; i < 10000; i++) {
		struct memory_needs needs = random_needs();
		uint64_t budget = memory_plan_least(&needs) + random_below(KIB << random_below(24));
		struct memory_plan plan = memory_plan_make(&needs, budget);
		const uint64_t *limits = plan.limits;
		uint64_t mapped = 2 * limits[MEMORY_RING] + limits[MEMORY_TABLES];
		uint64_t heap = limits[MEMORY_ID_TABLES] + limits[MEMORY_PENDING] +
				limits[MEMORY_NAME_CACHE] + needs.profiles * limits[MEMORY_PROFILE];

		for (int use = 0; use < MEMORY_USES; use++)
			assert_true(limits[use] > 0);
		assert_true(plan.kernel + mapped + heap < budget);
		assert_int_equal(limits[MEMORY_RING] & (limits[MEMORY_RING] - 1), 0);
		assert_true(!needs.ring_size || limits[MEMORY_RING] == needs.ring_size);
		assert_true(!needs.table_memory || limits[MEMORY_TABLES] == needs.table_memory);
		assert_true(!needs.map_entries || limits[MEMORY_MAP_ENTRIES] == needs.map_entries);
		assert_true(limits[MEMORY_STACKS] >= needs.max_stacks);
	}
}

RUN_TESTS(T(the_shares_fit_the_budget_and_choices_are_kept))
