/* SPDX-License-Identifier: BSD-2-Clause */
/* The heading and the columns of numbers that the table and the tree have in common. */
#pragma once

#include <stdio.h>

#include "user/view/sums.h"

struct columns {
	FILE *stream;
	const struct sums *sums;
	int width; /* of an amount */

	/* The previous row's numbers and their text. Most rows of a large profile repeat them. */
	struct amount self, total;
	char text[384];
};

/* Prints what is measured, how much of it there is, and the titles of the columns. */
void columns_begin(struct columns *columns, FILE *stream, const struct sums *sums,
		   const char *last_title);

/* Prints a row's numbers. The caller then prints its name. */
void columns_print(struct columns *columns, const struct node *node);

/* Prints @word and the local time, unless @time is 0. */
void print_date_time(FILE *stream, const char *word, int64_t time);

void columns_print_left_out(FILE *stream, size_t rows);

/* Prints the rows that belong to one function. Returns 0 or -ENOMEM. */
typedef int print_function_fn(struct columns *columns, const struct node *function);

/* Prints a table of the heaviest functions that the view has chosen, by the pattern of @flag. */
int columns_print_chosen(FILE *stream, const struct view *view, const char *flag,
			 print_function_fn *print);
