/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads and writes marks as CSV (RFC 4180). The writer puts an apostrophe before any text that a
 * spreadsheet would run as a formula, and the reader removes it. Nothing is logged.
 */
#pragma once

#include "user/profile/format/reading.h"
#include "user/profile/marks.h"

/* Returns 0 or a negative errno. */
int marks_write(FILE *stream, const mark_list *marks);

/*
 * Adds the marks in @stream to @marks, and skips columns that a user has added. Returns 0, -ENOMEM,
 * or another negative errno. In the last case, @error's text starts with the line number.
 */
int marks_read(FILE *stream, mark_list *marks, struct read_error *error);

/* Like marks_read(), but refuses added columns, since writing the file again would lose them. */
int marks_read_to_rewrite(FILE *stream, mark_list *marks, struct read_error *error);
