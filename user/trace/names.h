/* SPDX-License-Identifier: BSD-2-Clause */
/* What a pattern says, and which symbols and files it means. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The colon of LIBRARY:GLOB, or NULL. Those in a C++ name or in brackets do not count. */
const char *names_separator(const char *pattern);

/* Whether the file at @path is @library: libm.so.6 is that, and libm.so, libm and m. */
bool names_is_library(const char *path, const char *library);

/* If @symbol holds a function's unlikely code, the length of that one's name, and otherwise 0. */
size_t names_cold_stem(const char *symbol);

/*
 * Returns whether @glob means @symbol, or -ENOMEM. If it does, the caller frees *@name, which is
 * the readable one. It uses demangle(), with what that implies.
 */
int names_match(const char *glob, const char *symbol, char **name);
