/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Strict parsers: the whole text must be the value. Each returns 0, -EINVAL for a wrong form or
 * -ERANGE for a value outside its bounds, and reports nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

typedef VECTOR(uint32_t) id_list;
typedef VECTOR(const char *) string_list;

/* Empties a list that owns its strings. */
void string_list_free(string_list *list);

int parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *number);

/* Bytes, with an optional K, M or G for powers of 1,024. */
int parse_size(const char *text, uint64_t min, uint64_t max, uint64_t *size);

/* "500ms", "1.5s", "1h30m", "7d", or a bare number of seconds. At most 100 years. */
int parse_duration(const char *text, uint64_t *ns);

/*
 * Adds the numbers of a text such as "1,4-6" to @list, which ends up sorted and without duplicates.
 * This parser can also return -ENOMEM.
 */
int parse_id_list(const char *text, uint32_t min, uint32_t max, id_list *list);

bool id_list_has(const id_list *list, uint32_t id);
