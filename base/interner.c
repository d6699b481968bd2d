// SPDX-License-Identifier: BSD-2-Clause
#include "base/interner.h"

#include <errno.h>
#include <limits.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/util.h"

/* Returns the id, or -ENOENT and a free key. Strings whose hashes collide take successive keys. */
static int search(const struct interner *interner, const void *data, size_t size, uint64_t *key)
{
	for (*key = XXH3_64bits(data, size) >> 1;; ++*key) {
		const struct hashmap_entry *entry = hashmap_find(&interner->ids, *key);

		if (!entry)
			return -ENOENT;
		if (interner_size(interner, entry->number) == size &&
		    (!size || !memcmp(interner_data(interner, entry->number), data, size)))
			return (int)entry->number;
	}
}

int interner_find(const struct interner *interner, const void *data, size_t size)
{
	uint64_t key;

	return search(interner, data, size, &key);
}

int interner_add(struct interner *interner, const void *data, size_t size)
{
	uint64_t key;
	int found = search(interner, data, size, &key);

	if (found >= 0)
		return found;

	size_t id = interner->spans.count;
	size_t padded = roundup(size + 1, sizeof(uint64_t));

	if (id == INT_MAX || vector_reserve(&interner->bytes, padded) ||
	    vector_reserve(&interner->spans, 1) || hashmap_put(&interner->ids, key, id))
		return -ENOMEM;

	char *copy = interner->bytes.items + interner->bytes.count;

	if (size)
		memcpy(copy, data, size);
	copy[size] = '\0';
	interner->spans.items[interner->spans.count++] =
		(struct interned){ interner->bytes.count, size };
	interner->bytes.count += padded;
	return (int)id;
}

void interner_deinit(struct interner *interner)
{
	vector_deinit(&interner->bytes);
	vector_deinit(&interner->spans);
	hashmap_deinit(&interner->ids);
}
