/* SPDX-License-Identifier: BSD-2-Clause */
/* The addresses that one compilation unit holds, and what has been found out about each. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

#define NO_SCOPE UINT32_MAX

struct dwarf_query {
	uint64_t address;
	size_t index;	/* in the batch */
	uint32_t scope; /* the innermost one */
	uint32_t file, line;
	bool has_line;
};

/* Sorted by address. */
typedef VECTOR(struct dwarf_query) dwarf_queries;

static inline size_t first_query_from(const dwarf_queries *queries, uint64_t address)
{
	return bisect(i, queries->count, queries->items[i].address >= address);
}
