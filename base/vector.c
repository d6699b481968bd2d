// SPDX-License-Identifier: BSD-2-Clause
#include "base/vector.h"

#include <errno.h>

#include "base/shortage.h"
#include "base/util.h"

int vector_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size)
{
	if (*capacity && needed <= *capacity)
		return 0;

	size_t grown = MAX(MAX(needed, *capacity * 2), 8);
	void *items;

	memcpy(&items, items_pointer, sizeof(items));
	items = reallocarray(items, grown, item_size);
	if (!items)
		return shortage_note(-ENOMEM);
	memcpy(items_pointer, &items, sizeof(items));
	*capacity = grown;
	return 0;
}

void vector_move(void *items, size_t *count, size_t item_size, size_t index, size_t removed,
		 const void *source, size_t added)
{
	char *at = (char *)items + index * item_size;

	memmove(at + added * item_size, at + removed * item_size,
		(*count - index - removed) * item_size);
	if (added)
		memcpy(at, source, added * item_size);
	*count = *count - removed + added;
}

int vector_fill(void *items_pointer, size_t *count, size_t *capacity, size_t wanted,
		size_t item_size)
{
	char *items;

	if (vector_grow(items_pointer, capacity, wanted, item_size))
		return -ENOMEM;
	memcpy(&items, items_pointer, sizeof(items));
	memset(items + *count * item_size, 0, (wanted - *count) * item_size);
	*count = wanted;
	return 0;
}

void vector_cleanup(void *vector)
{
	void *items;

	memcpy(&items, vector, sizeof(items));
	free(items);
}
