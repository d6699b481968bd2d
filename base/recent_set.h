/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The hashes that have come up lately, for work that need not be done twice, but may. Its size
 * follows what is in use, and not all that ever was. A zeroed set is empty.
 */
#pragma once

#include "base/hashmap.h"

/* It ages by itself once this many have come up. */
#define RECENT_SET_TURN 32768

struct recent_set {
	struct hashmap newer, older;
};

void recent_set_deinit(struct recent_set *set);

/* Returns whether @hash was there. Without memory, it is not added. */
bool recent_set_add(struct recent_set *set, uint64_t hash);

bool recent_set_has(const struct recent_set *set, uint64_t hash);
void recent_set_remove(struct recent_set *set, uint64_t hash);

/* Forgets those that have not been added since it last aged. */
void recent_set_age(struct recent_set *set);
