/* SPDX-License-Identifier: BSD-2-Clause */
/* Whole numbers as a spreadsheet saves them: 12, 12.0, 12,00 or 1.79822355612345E+15. */
#pragma once

#include <stdint.h>

/*
 * Returns 0, -EINVAL, -ERANGE, or -EDOM if so many digits were rounded away that it is no longer
 * the same number. Nothing is reported.
 */
int parse_sheet_number(const char *text, uint64_t max, uint64_t *number);
