/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells a user whose profile has a well-known runtime that stacktap does not read. */
#pragma once

#include "user/capture/collect/result.h"

/* Whether the file is one of those. Its symbols would not name the program's own functions. */
bool is_unread_runtime(const char *path);

/* Prints a line for each that is in @min_share % of the samples. */
void unread_runtimes_print(const struct capture_result *result, double min_share);
