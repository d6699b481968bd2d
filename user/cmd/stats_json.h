/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "user/capture/capture.h"

/* The file of --stats. Returns 0 or a negative errno. */
int stats_json_write(FILE *stream, const struct capture_result *result);
