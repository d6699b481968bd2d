/* SPDX-License-Identifier: BSD-2-Clause */
/* Adding to a file of marks, which may be missing or empty. Failures to read it are reported. */
#pragma once

#include "user/profile/format/marks_csv.h"

int more_marks_check(const char *path);

/*
 * Waits for other runs that are adding to it, and keeps them waiting until the result is closed. A
 * missing file is made, with no marks. Returns -1 if there is no lock to be had.
 */
int more_marks_lock(const char *path);

/* Writes the file's marks and @more, in order. Those that a snapshot has added come once. */
int more_marks_write(FILE *stream, const char *path, const mark_list *more);
