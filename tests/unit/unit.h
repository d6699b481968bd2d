/* SPDX-License-Identifier: BSD-2-Clause */
/* What the unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
/* cmocka needs those first. */
#include <cmocka.h>

#include "base/util.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define RUN_TESTS(...)                                             \
	int main(void)                                             \
	{                                                          \
		const struct CMUnitTest tests[] = { __VA_ARGS__ }; \
		return cmocka_run_group_tests(tests, NULL, NULL);  \
	}

#define T(name) cmocka_unit_test(name)

/* cmocka's assertions do not return when they fail, but only this tells the analyser so. */
#define require(condition)                          \
	do {                                        \
		if (!(condition)) {                 \
			fail_msg("%s", #condition); \
			abort();                    \
		}                                   \
	} while (0)

/* Every run sees the same numbers, so a failure can be repeated. */
static inline uint64_t random_below(uint64_t limit)
{
	static uint64_t seed = 1;

	seed ^= seed << 13;
	seed ^= seed >> 7;
	seed ^= seed << 17;
	return (seed >> 8) % limit;
}
