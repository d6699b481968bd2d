/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * open_memstream(), but for its failures. glibc's drops what it has no memory for without setting
 * the stream's error, and can then close with success and a NULL text.
 */
#pragma once

#include <stdio.h>

/*
 * Returns NULL if out of memory. The caller frees *@text in any case. It is whole, and ends in a
 * NUL that *@size does not count, if fclose() succeeds.
 */
FILE *memory_stream_open(char **text, size_t *size);
