// SPDX-License-Identifier: BSD-2-Clause
/* Open addressing with linear probing. Removal closes the gap, so there are no tombstones. */
#include "base/hashmap.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/shortage.h"

#define MIN_CAPACITY 16

static size_t home_slot(const struct hashmap *map, uint64_t key)
{
	return XXH3_64bits(&key, sizeof(key)) & (map->capacity - 1);
}

/* The entry that holds @key, or the empty one where it belongs. */
static struct hashmap_entry *probe(const struct hashmap *map, uint64_t key)
{
	size_t slot = home_slot(map, key);

	while (map->entries[slot].key != key && map->entries[slot].key != HASHMAP_NO_KEY)
		slot = (slot + 1) & (map->capacity - 1);
	return &map->entries[slot];
}

static int grow(struct hashmap *map)
{
	struct hashmap grown = {
		.count = map->count,
		.capacity = map->capacity ? 2 * map->capacity : MIN_CAPACITY,
	};

	grown.entries = reallocarray(NULL, grown.capacity, sizeof(*grown.entries));
	if (!grown.entries)
		return shortage_note(-ENOMEM);
	memset(grown.entries, 0xff, grown.capacity * sizeof(*grown.entries));
	hashmap_for_each(entry, map)
		*probe(&grown, entry->key) = *entry;
	free(map->entries);
	*map = grown;
	return 0;
}

static int put(struct hashmap *map, struct hashmap_entry new)
{
	if (new.key == HASHMAP_NO_KEY)
		return -EINVAL;

	struct hashmap_entry *entry = hashmap_find(map, new.key);

	if (!entry) {
		if (4 * (map->count + 1) > 3 * map->capacity && grow(map))
			return -ENOMEM;
		entry = probe(map, new.key);
		map->count++;
	}
	*entry = new;
	return 0;
}

void hashmap_deinit(struct hashmap *map)
{
	free(map->entries);
	*map = (struct hashmap){};
}

struct hashmap_entry *hashmap_find(const struct hashmap *map, uint64_t key)
{
	if (!map->count)
		return NULL;

	struct hashmap_entry *entry = probe(map, key);

	return entry->key == HASHMAP_NO_KEY ? NULL : entry;
}

void *hashmap_get_pointer(const struct hashmap *map, uint64_t key)
{
	struct hashmap_entry *entry = hashmap_find(map, key);

	return entry ? entry->pointer : NULL;
}

int hashmap_put(struct hashmap *map, uint64_t key, uint64_t number)
{
	return put(map, (struct hashmap_entry){ .key = key, .number = number });
}

int hashmap_put_pointer(struct hashmap *map, uint64_t key, void *pointer)
{
	return put(map, (struct hashmap_entry){ .key = key, .pointer = pointer });
}

void hashmap_remove(struct hashmap *map, uint64_t key)
{
	struct hashmap_entry *entry = hashmap_find(map, key);

	if (!entry)
		return;

	size_t mask = map->capacity - 1;
	size_t gap = entry - map->entries;

	for (size_t slot = (gap + 1) & mask; map->entries[slot].key != HASHMAP_NO_KEY;
	     slot = (slot + 1) & mask) {
		size_t from_home = (slot - home_slot(map, map->entries[slot].key)) & mask;

		if (from_home >= ((slot - gap) & mask)) {
			map->entries[gap] = map->entries[slot];
			gap = slot;
		}
	}
	map->entries[gap].key = HASHMAP_NO_KEY;
	map->count--;
}

struct hashmap_entry *hashmap_next(const struct hashmap *map, struct hashmap_entry *previous)
{
	for (size_t slot = previous ? previous - map->entries + 1 : 0; slot < map->capacity; slot++)
		if (map->entries[slot].key != HASHMAP_NO_KEY)
			return &map->entries[slot];
	return NULL;
}
