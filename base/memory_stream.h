/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A replacement for open_memstream() that reports its failures. When glibc's stream runs out of
 * memory, it drops data without setting the error flag, and fclose() can then succeed with a NULL
 * text.
 */
#pragma once

#include <stdio.h>

/*
 * Returns NULL if out of memory. The caller frees *@text in any case. If fclose() succeeds, the
 * text is complete, and ends in a NUL that *@size does not count.
 */
FILE *memory_stream_open(char **text, size_t *size);
