/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "user/agent/push/split.h"

/* How many OTLP profiles each part of @window becomes, since one has room for one sample type. */
size_t otlp_profile_count(const struct profile *window);

/* Writes a gzipped request. Returns 0 or a negative errno. */
int otlp_write(const struct batch *batch, FILE *stream);
