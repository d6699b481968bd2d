/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <stdio.h>

#include "user/profile/profile.h"

/* Prints the @limit functions with the most samples of their own. Returns 0 or -ENOMEM. */
int hottest_print(FILE *stream, const struct profile *profile, size_t limit);
