/* SPDX-License-Identifier: BSD-2-Clause */
/* Adding to a file of marks, which may be missing or empty. Failures to read it are reported. */
#pragma once

#include "user/profile/marks_csv.h"

int more_marks_check(const char *path);

/* Writes the file's marks and @more, in order. Those that a snapshot has added come once. */
int more_marks_write(FILE *stream, const char *path, const mark_list *more);
