/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <stdio.h>

#include "user/profile/view.h"

/* The call tree. Past the view's limit, the lightest calls go. Returns 0 or a negative errno. */
int tree_write(FILE *stream, const struct view *view);
