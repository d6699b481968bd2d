/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <stdio.h>

#include "user/profile/profile.h"

/* Writes gzipped pprof. Returns 0 or a negative errno. */
int pprof_write(FILE *stream, const struct profile *profile);
