/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An output file that appears whole or not at all.
 *
 * Opening checks that the path can be written, and touches nothing that is there. Committing
 * syncs the data and renames it into place, with mode 0600, owned by the user behind sudo.
 * "-", /dev/fd/N and its aliases, a pipe and a character device are written directly.
 * Paths are followed as base/os/safe_path.h says. All failures are reported.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct atomic_file;

/* @path must outlive the file. */
int atomic_file_open(const char *path, struct atomic_file **file);

/* Makes the commit keep the file that it replaces, as PATH.old. */
void atomic_file_keep_old(struct atomic_file *file);

/*
 * Calls @write to fill the file, and puts the file in place if that returns 0. Call it only once.
 */
int atomic_file_commit(struct atomic_file *file, int (*write)(FILE *stream, const void *data),
		       const void *data);

/* Opens, writes and commits a new file. Returns -EEXIST if @path is taken. Reports no failure. */
int atomic_file_create(const char *path, int (*write)(FILE *stream, const void *data),
		       const void *data);

/* Discards the file unless it was committed. Accepts NULL. */
void atomic_file_close(struct atomic_file *file);

bool atomic_file_is_direct(const struct atomic_file *file);
bool atomic_file_is_terminal(const struct atomic_file *file);
bool atomic_file_is_stdout(const struct atomic_file *file);
bool atomic_file_same_target(const struct atomic_file *a, const struct atomic_file *b);

/*
 * Renames a regular file at @path to the first of PATH.1, PATH.2... that is free. Returns that
 * number, 0 if there is no such file, or an error, which it does not report.
 */
int file_set_aside(const char *path);
