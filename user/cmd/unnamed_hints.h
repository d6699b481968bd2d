/* SPDX-License-Identifier: BSD-2-Clause */
/* Advice for a user whose profile has [jit] frames in place of names. */
#pragma once

#include "user/capture/collect/result.h"

/* Prints a line for each kind of runtime that has such frames in @min_share % of the samples. */
void unnamed_hints_print(const struct capture_result *result, double min_share);
