/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A set of hashes that forgets its old members. It lets a caller skip work that it has done lately,
 * where doing the work again is harmless.
 *
 * The set has two generations, and recent_set_age() drops the older one. Its size therefore follows
 * the hashes that are in use, however many there have been. A zeroed set is empty.
 */
#pragma once

#include "base/hashmap.h"

/* The set ages by itself when its newer generation has this many members. */
#define RECENT_SET_TURN 32768

struct recent_set {
	struct hashmap newer, older;
};

void recent_set_deinit(struct recent_set *set);

/* Returns whether @hash was already a member. If memory runs out, it is not added. */
bool recent_set_add(struct recent_set *set, uint64_t hash);

bool recent_set_has(const struct recent_set *set, uint64_t hash);
void recent_set_remove(struct recent_set *set, uint64_t hash);

/* Forgets the hashes that have not been added since the set last aged. */
void recent_set_age(struct recent_set *set);
