/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "user/profile/profile.h"

/*
 * Joins the values of all labels whose key is the string @key with commas, texts before numbers.
 * format_quantity() shows the numbers in @unit. The result is cut at MAX_NAME_PART bytes, and the
 * caller frees it. Returns NULL if out of memory.
 */
char *label_text(const struct profile *profile, const struct profile_sample *sample, int key,
		 const char *unit);
