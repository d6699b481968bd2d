/* SPDX-License-Identifier: BSD-2-Clause */
/* Names for kernel addresses, from the text of /proc/kallsyms and /proc/modules. */
#pragma once

#include <stdint.h>
#include <stdio.h>

/* The strings last until the callback returns. */
struct kernel_symbol {
	const char *name;   /* NULL if unknown, and then nothing else is set */
	const char *module; /* NULL for the kernel itself */
	uint64_t offset;    /* from _stext, or from the module's start: the same on every boot */
	uint64_t code_size; /* of the kernel or the module */
};

typedef int kernel_symbol_fn(void *context, size_t index, const struct kernel_symbol *symbol);

/*
 * Calls @found for each of @addresses, which are sorted; the streams need not be, and may be NULL.
 * Returns 0, -ENOMEM, or whatever else @found stopped with.
 */
int kallsyms_resolve(FILE *kallsyms, FILE *modules, const uint64_t *addresses, size_t count,
		     kernel_symbol_fn *found, void *context);
