/* SPDX-License-Identifier: BSD-2-Clause */
/* Units of time and size, as pprof spells and converts them. Any other unit is a plain number. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define QUANTITY_SIZE 48

bool unit_is_known(const char *unit);

/* How many of @to make one @from, or 0 if they measure different things. */
double unit_ratio(const char *from, const char *to);

/* Writes "1.50ms" or "12" in the unit @to, or if that is NULL in one that suits. Returns @text. */
char *format_quantity(char text[QUANTITY_SIZE], int64_t value, const char *from, const char *to);
