/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps one copy of each distinct byte string, and numbers them 0, 1, 2... in order of arrival.
 * It serves for text, and for arrays and structs without padding. A zeroed interner is empty.
 */
#pragma once

#include "base/hashmap.h"
#include "base/vector.h"

struct interned {
	size_t offset, size;
};

struct interner {
	VECTOR(char) bytes;
	VECTOR(struct interned) spans;
	struct hashmap ids; /* by hash */
};

void interner_deinit(struct interner *interner);

/* Returns the id, or -ENOMEM. @data must not point into the interner. */
int interner_add(struct interner *interner, const void *data, size_t size);

/* Returns the id, or -ENOENT. */
int interner_find(const struct interner *interner, const void *data, size_t size);

/* The copy is 8-byte aligned, has a NUL after it, and stays in place until the next add. */
static inline const void *interner_data(const struct interner *interner, size_t id)
{
	return interner->bytes.items + interner->spans.items[id].offset;
}

static inline size_t interner_size(const struct interner *interner, size_t id)
{
	return interner->spans.items[id].size;
}

static inline size_t interner_count(const struct interner *interner)
{
	return interner->spans.count;
}
