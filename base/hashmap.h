/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A hash table from 64-bit keys to numbers or pointers, which it does not own. A zeroed table is
 * empty. Pointers to entries last until the next put or remove.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The one key that cannot be stored. */
#define HASHMAP_NO_KEY UINT64_MAX

struct hashmap_entry {
	uint64_t key;
	union {
		uint64_t number;
		void *pointer;
	};
};

struct hashmap {
	struct hashmap_entry *entries;
	size_t count, capacity;
};

void hashmap_deinit(struct hashmap *map);

/* NULL if @key is absent. */
struct hashmap_entry *hashmap_find(const struct hashmap *map, uint64_t key);
void *hashmap_get_pointer(const struct hashmap *map, uint64_t key);

/* Add or replace. Return 0, -ENOMEM, or -EINVAL for HASHMAP_NO_KEY. */
int hashmap_put(struct hashmap *map, uint64_t key, uint64_t number);
int hashmap_put_pointer(struct hashmap *map, uint64_t key, void *pointer);

void hashmap_remove(struct hashmap *map, uint64_t key);

struct hashmap_entry *hashmap_next(const struct hashmap *map, struct hashmap_entry *previous);

#define hashmap_for_each(entry, map) \
	for (struct hashmap_entry *entry = NULL; (entry = hashmap_next(map, entry));)
