/* SPDX-License-Identifier: BSD-2-Clause */
/* One --tag KEY=VALUE: a test of a sample's labels, as pprof's -tagfocus makes it. */
#pragma once

#include "user/profile/pattern.h"

struct tag_choice;

struct tag_test {
	char *key;
	VECTOR(struct tag_choice) choices;
};

/* Returns 0, -ENOMEM, or -EINVAL with @error set. Deinit the test in any case. */
int tag_test_init(struct tag_test *test, const char *text, char error[PATTERN_ERROR_SIZE]);
void tag_test_deinit(struct tag_test *test);

/* Returns the same as pattern_matches(). Like a pattern, a test serves one profile only. */
int tag_test_matches(struct tag_test *test, const struct profile *profile,
		     const struct profile_label *label);
