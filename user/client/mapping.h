/* SPDX-License-Identifier: BSD-2-Clause */
/* Memory that a reader outside the process can find by its name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Zeroed and private, with @advice given to madvise(). NULL if it cannot be had, or not named. */
void *stacktap_map_named(const char *name, size_t size, int advice);

bool stacktap_is_mapped(const char *name);
