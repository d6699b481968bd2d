/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "user/agent/push/split.h"

/* Writes a gzipped request that holds one profile. Returns 0 or a negative errno. */
int otlp_write(const struct part *part, FILE *stream);
