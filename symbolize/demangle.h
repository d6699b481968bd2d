/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <stdbool.h>

/* Templates can make a short symbol expand without limit. */
#define MAX_DEMANGLED_SIZE 8192

/* A C++ or Rust name, without parameters. Returns false for other names and for failures. */
bool demangle(const char *symbol, char name[MAX_DEMANGLED_SIZE]);
