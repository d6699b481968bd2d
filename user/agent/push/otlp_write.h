/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "user/agent/push/split.h"

/*
 * Writes a gzipped request that holds one profile. Returns 0 or a negative errno. Only for a
 * packer, since it may end the process if memory runs out.
 */
int otlp_write(const struct part *part, FILE *stream);
