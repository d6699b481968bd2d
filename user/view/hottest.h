/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <stdio.h>

#include "user/profile/profile.h"

/*
 * Prints the @limit functions that have the most of a sample type themselves, and an empty line. It
 * prints nothing if all values are 0. Returns 0 or -ENOMEM.
 */
int hottest_print(FILE *stream, const struct profile *profile, size_t sample_type,
		  const char *title, size_t limit);
