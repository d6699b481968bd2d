/* SPDX-License-Identifier: BSD-2-Clause */
/* The library's own mappings, which a reader outside the process can find by their names. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * Maps zeroed private memory under @name, and gives @advice to madvise(). Returns NULL if it cannot
 * be mapped or named.
 */
void *stacktap_map_named(const char *name, size_t size, int advice);

/* Maps zeroed memory that the kernel zeroes again in every child. Returns NULL on failure. */
void *stacktap_map_wiped(size_t size);

bool stacktap_is_mapped(const char *name);
