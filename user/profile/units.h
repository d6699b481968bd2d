/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Units of time and size, as pprof spells and converts them. Any other unit is a plain number.
 *
 * Values are whole numbers, so counts with decimals are kept in "millicount", "microcount" or
 * "nanocount". They are shown as the counts that they stand for.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define QUANTITY_SIZE 48

bool unit_is_known(const char *unit);

/* The unit for counts with 0, 3, 6 or 9 decimals, and the reverse, which is 0 for other units. */
const char *unit_of_counts(int decimals);
int unit_decimals(const char *unit);

int64_t power_of_ten(int exponent);

/* How many of @to make one @from, or 0 if they measure different things. */
double unit_ratio(const char *from, const char *to);

/* Multiplies and rounds. Returns 0 or -EOVERFLOW. */
int scale_value(int64_t *value, double ratio);

/* Writes 12500 with 3 @decimals as "12.5". Returns @text. */
char *format_decimal(char text[QUANTITY_SIZE], int64_t value, int decimals);

/* Writes "1.50ms" or "12" in the unit @to, or if that is NULL in one that suits. Returns @text. */
char *format_quantity(char text[QUANTITY_SIZE], int64_t value, const char *from, const char *to);
