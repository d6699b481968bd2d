/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <stdio.h>

#include "user/profile/view.h"

/* The functions, by self time or by its change, and any marks. Returns 0 or a negative errno. */
int table_write(FILE *stream, const struct view *view);
