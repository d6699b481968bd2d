/* SPDX-License-Identifier: BSD-2-Clause */
/* Names for kernel addresses, from the text of /proc/kallsyms and /proc/modules. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/vector.h"

/* A function of a BPF program. An address that two of these cover gets the name of neither. */
struct kernel_code {
	uint64_t start, size;
	const char *name; /* NULL if kallsyms has it, "" if it is not known */
};

typedef VECTOR(struct kernel_code) kernel_code_list;

/* None of these needs to be sorted, and the streams may be NULL. */
struct kernel_sources {
	FILE *kallsyms, *modules;
	const kernel_code_list *programs;
};

/* The strings last until the callback returns. */
struct kernel_symbol {
	const char *name;   /* NULL if unknown, and then nothing else is set */
	const char *module; /* NULL for the kernel itself */
	uint64_t offset;    /* from _stext, or the module's or program's start; not randomised */
	uint64_t code_size; /* of the kernel or the module */
};

typedef int kernel_symbol_fn(void *context, size_t index, const struct kernel_symbol *symbol);

/*
 * Calls @found for each of @addresses, which are sorted.
 * Returns 0, -ENOMEM, or whatever else @found stopped with.
 */
int kallsyms_resolve(const struct kernel_sources *sources, const uint64_t *addresses, size_t count,
		     kernel_symbol_fn *found, void *context);
