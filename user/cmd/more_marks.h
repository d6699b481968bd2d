/* SPDX-License-Identifier: BSD-2-Clause */
/* --marks-append: adds marks to a file, which may be missing or empty. Read errors are logged. */
#pragma once

#include "user/profile/format/marks_csv.h"

/* Checks before the capture that the file can be read. Returns 0 or a negative errno. */
int more_marks_check(const char *path);

/*
 * Locks the file against other runs, until the returned descriptor is closed. A missing file is
 * created without marks. Returns -1 if it cannot get the lock.
 */
int more_marks_lock(const char *path);

/*
 * Writes the marks of the file at @path and those in @more, sorted by time. A mark that a snapshot
 * has already added to the file is written only once.
 */
int more_marks_write(FILE *stream, const char *path, const mark_list *more);
