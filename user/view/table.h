/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <stdio.h>

#include "user/profile/view.h"

/* Prints the functions, ordered by self time or by its change. Returns 0 or a negative errno. */
int table_write(FILE *stream, const struct view *view);
