/* SPDX-License-Identifier: BSD-2-Clause */
/* What `stacktap trace` prints: a row for each function that ran, and with times a histogram. */
#pragma once

#include <stdio.h>

#include "user/trace/result.h"

/* Sorts @result's functions. Returns 0 or a negative errno, unreported. */
int trace_table_write(FILE *stream, struct trace_result *result);
