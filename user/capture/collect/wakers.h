/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Joins each wait of a slice to the stack that ended it. The two samples can come in either order,
 * since each may be a snapshot. So a wait gets a placeholder for its waker as its leaf, and the
 * stacks are joined when the slice has them all. A zeroed struct wakers is empty.
 */
#pragma once

#include "user/capture/collect/timeline.h"

struct wakers {
	struct interner stacks;	     /* locations, leaf first, up to the waker's name */
	struct hashmap stacks_by_id; /* by the key_id() of the waker's sample */
	struct hashmap placeholders; /* locations, by the same */
	struct hashmap names;	     /* locations, by the string of the name */
};

void wakers_deinit(struct wakers *wakers);

/* These return a location, or fail as profile_add_location() does. */
int wakers_name(struct wakers *wakers, struct profile *profile, const char *name);
int wakers_placeholder(struct wakers *wakers, struct profile *profile, uint64_t id);

/* These return 0 or -ENOMEM. A wait whose waker has not come just loses its placeholder. */
int wakers_add(struct wakers *wakers, uint64_t id, const uint32_t *locations, size_t depth);
int wakers_join(const struct wakers *wakers, struct profile *profile);
