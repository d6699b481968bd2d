/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Produces only those lines of /proc/kallsyms that a profile needs. Printing the whole file takes
 * the kernel a tenth of a second, so a BPF program asks about one address at a time. A user who may
 * not see the addresses in that file gets no names this way either.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct kernel_symbols;

/* Returns 0, -EACCES if the addresses are hidden, or why the program did not load. Reports none. */
int kernel_symbols_open(struct kernel_symbols **symbols);
void kernel_symbols_close(struct kernel_symbols *symbols);

/* Whether @address is in the kernel's own code, and so in no module or BPF program. */
bool kernel_symbols_in_core(const struct kernel_symbols *symbols, uint64_t address);

/* Writes the lines that give the sorted @addresses the same names as the whole file would. */
void kernel_symbols_excerpt(struct kernel_symbols *symbols, const uint64_t *addresses, size_t count,
			    FILE *excerpt);
