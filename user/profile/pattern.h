/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A PCRE2 pattern. pattern_matches() caches results by string index, so use a pattern with one
 * profile only.
 */
#pragma once

#include "user/profile/profile.h"

#define PATTERN_ERROR_SIZE 160

struct pattern;

/* @whole makes it match whole strings only. Returns 0, -ENOMEM, or -EINVAL with @error set. */
int pattern_compile(const char *text, bool whole, struct pattern **pattern,
		    char error[PATTERN_ERROR_SIZE]);
void pattern_destroy(struct pattern *pattern);

/* These return 1, 0, -ENOMEM, or -E2BIG if the pattern takes too long. They report nothing. */
int pattern_matches_text(struct pattern *pattern, const char *text, size_t length);
int pattern_matches(struct pattern *pattern, const struct profile *profile, uint32_t string);
