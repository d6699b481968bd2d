/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "user/profile/profile.h"

/*
 * All values of the labels whose key is the string @key, texts first, with commas between. Numbers
 * are shown in @unit, as by format_quantity(). It is cut at MAX_NAME_PART bytes. The caller frees
 * it. NULL if out of memory.
 */
char *label_text(const struct profile *profile, const struct profile_sample *sample, int key,
		 const char *unit);
