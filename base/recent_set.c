// SPDX-License-Identifier: BSD-2-Clause
#include "base/recent_set.h"

/* Dropping one bit ensures that the key is never HASHMAP_NO_KEY. */
static uint64_t key_of(uint64_t hash)
{
	return hash >> 1;
}

void recent_set_deinit(struct recent_set *set)
{
	hashmap_deinit(&set->newer);
	hashmap_deinit(&set->older);
}

bool recent_set_add(struct recent_set *set, uint64_t hash)
{
	bool was_there = recent_set_has(set, hash);

	hashmap_put(&set->newer, key_of(hash), 0);
	if (set->newer.count >= RECENT_SET_TURN)
		recent_set_age(set);
	return was_there;
}

bool recent_set_has(const struct recent_set *set, uint64_t hash)
{
	return hashmap_find(&set->newer, key_of(hash)) || hashmap_find(&set->older, key_of(hash));
}

void recent_set_remove(struct recent_set *set, uint64_t hash)
{
	hashmap_remove(&set->newer, key_of(hash));
	hashmap_remove(&set->older, key_of(hash));
}

void recent_set_age(struct recent_set *set)
{
	hashmap_deinit(&set->older);
	*set = (struct recent_set){ .older = set->newer };
}
