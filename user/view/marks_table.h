/* SPDX-License-Identifier: BSD-2-Clause */
/* Marks as a table for a terminal: the time and the memory from each to the next. */
#pragma once

#include <stdio.h>

#include "user/profile/marks.h"

/* @marks must be in order. Returns 0 or a negative errno. */
int marks_table_write(FILE *stream, const mark_list *marks);

/* The same after a blank line, or nothing if there are no marks. */
int marks_table_append(FILE *stream, const mark_list *marks);
