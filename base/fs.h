/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading files. Failures are negative errno values and are not reported. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/log.h"

/* Reads the start of a small file such as one in /proc, without its last newline. */
PRINTF_LIKE(3) int read_text(char *text, size_t size, const char *path_format, ...);

/* Reads the number that follows @key in a file of "key: value" lines. */
int read_field(const char *path, const char *key, int base, long long *value);

/* Reads exactly @size bytes. */
int read_at(int fd, void *data, size_t size, uint64_t offset);

/* The path /proc/self/fd/N, for calls that take a path but no descriptor. */
struct fd_path {
	char text[32];
};
struct fd_path fd_path(int fd);

/*
 * Turns an O_PATH descriptor into one for reading, if it is a regular file. Opening in two steps
 * keeps a path that someone else controls from making us open a device or wait on a FIFO.
 */
int reopen_regular(int path_fd);
int open_regular(const char *path);

/*
 * These resolve @path as a process with the root directory @root would, so that no symbolic link
 * leads outside it. A @root of -1 means our own. open_path_in() returns an O_PATH descriptor.
 */
int open_regular_in(int root, const char *path);
int open_path_in(int root, const char *path, uint64_t resolve_flags);
