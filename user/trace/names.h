/* SPDX-License-Identifier: BSD-2-Clause */
/* Parses a pattern, and matches it against symbols and file names. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns the colon in LIBRARY:GLOB, or NULL. Colons in a C++ name or in brackets do not count. */
const char *names_separator(const char *pattern);

/* Whether @library names the file at @path. libm.so.6 also goes by libm.so, libm and m. */
bool names_is_library(const char *path, const char *library);

/* For a cold part such as "parse.cold", returns the length of "parse". Otherwise returns 0. */
size_t names_cold_stem(const char *symbol);

/*
 * Returns 1 if @glob matches @symbol, 0 if not, or -ENOMEM. After a match, *@name is the readable
 * name, which the caller frees. This calls demangle(), so the process must have one thread.
 */
int names_match(const char *glob, const char *symbol, char **name);
