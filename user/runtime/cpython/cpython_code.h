/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading the BPF program's copy of a code object. Its bytes are the process's to choose. */
#pragma once

#include "base/cursor.h"
#include "bpf/shared/runtime_records.h"

/* The line that a frame of Python 3.@minor is on at @position, or 0 if it has none. */
int64_t cpython_line(uint32_t minor, struct cursor table, int32_t first_line, int32_t position);

/*
 * Writes the characters at @data as UTF-8, as far as they fit in @size with a NUL, and returns what
 * follows that NUL. A byte that Python had escaped in a file name comes back as it was.
 */
char *cpython_text(char *out, size_t size, const uint8_t *data, struct code_text text);
