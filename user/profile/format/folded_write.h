/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <stdio.h>

#include "user/profile/view.h"

/*
 * Writes "root;outermost;...;leaf COUNT" lines, sorted, one for each distinct list of names. For a
 * CPU profile COUNT is a number of samples, unless a type was chosen. Returns 0 or a negative
 * errno.
 */
int folded_write(FILE *stream, const struct view *view);
