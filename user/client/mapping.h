/* SPDX-License-Identifier: BSD-2-Clause */
/* The library's own mappings, which a reader outside the process can find by their names. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Zeroed and private, with @advice given to madvise(). NULL if it cannot be had, or not named. */
void *stacktap_map_named(const char *name, size_t size, int advice);

/* Zeroed, and zeroed again in every child. NULL if it cannot be had. */
void *stacktap_map_wiped(size_t size);

bool stacktap_is_mapped(const char *name);
