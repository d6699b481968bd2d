/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A copy of /proc/kallsyms, which the kernel takes tens of milliseconds to print. The copy is still
 * text: the lines that bound the kernel's own code, an empty line, and then, sorted, only those
 * that can decide a name. That is about a third of them, and it can be searched as it is.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/errand.h"

/* Makes the copy. @kallsyms may be NULL. Returns 0 or -ENOMEM. */
int kernel_symbols_condense(FILE *kallsyms, char_vector *copy);

/* Whether @address is in the kernel's own code, whose symbols never change. */
bool kernel_symbols_in_core(const char_vector *copy, uint64_t address);

/*
 * Adds to @excerpt the lines that give the sorted @addresses the same names as the whole file
 * would. Returns 0 or -ENOMEM.
 */
int kernel_symbols_excerpt(const char_vector *copy, const uint64_t *addresses, size_t count,
			   char_vector *excerpt);
