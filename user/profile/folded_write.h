/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <stdio.h>

#include "user/profile/profile.h"

/*
 * Writes "process;outermost;...;leaf COUNT" lines, sorted, one for each distinct list of names.
 * COUNT is the first sample type. Returns 0 or a negative errno.
 */
int folded_write(FILE *stream, const struct profile *profile);
