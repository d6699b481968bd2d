/* SPDX-License-Identifier: BSD-2-Clause */
/* The heading and the columns of numbers that the table and the tree have in common. */
#pragma once

#include <stdio.h>

#include "user/view/sums.h"

/* What is measured, and how much of it there is. Then the titles of the columns. */
void columns_print_heading(FILE *stream, const struct sums *sums, const char *last_title);

/* The start of a row, up to where its name goes. */
void columns_print(FILE *stream, const struct sums *sums, const struct node *node);

void columns_print_left_out(FILE *stream, size_t rows);
