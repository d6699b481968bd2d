// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/collect/wakers.h"

#include "base/util.h"
#include "user/capture/collect/markers.h"

struct joining {
	const struct wakers *wakers;
	struct hashmap stacks; /* by placeholder */
	uint32_t woken_by;     /* the one placeholder that stays */
	VECTOR(uint32_t) joined;
};

void wakers_deinit(struct wakers *wakers)
{
	interner_deinit(&wakers->stacks);
	hashmap_deinit(&wakers->stacks_by_id);
	hashmap_deinit(&wakers->placeholders);
	hashmap_deinit(&wakers->names);
}

int wakers_name(struct wakers *wakers, struct profile *profile, const char *name)
{
	int string = profile_add_string(profile, name);
	const struct hashmap_entry *known =
		string < 0 ? NULL : hashmap_find(&wakers->names, string);

	if (string < 0 || known)
		return known ? (int)known->number : string;

	int location = profile_add_location(profile);

	if (location < 0)
		return location;
	return profile_add_line(profile, location, &(struct profile_source){ .name = name, .system_name = "" }) ?:
		       hashmap_put(&wakers->names, string, location) ?:
								       location;
}

int wakers_placeholder(struct wakers *wakers, struct profile *profile, uint64_t id)
{
	const struct hashmap_entry *known = hashmap_find(&wakers->placeholders, id);
	int location = known ? (int)known->number : marker_add(profile, MARKER_WOKEN_BY);

	return location < 0					? location :
	       hashmap_put(&wakers->placeholders, id, location) ?:
								  location;
}

int wakers_add(struct wakers *wakers, uint64_t id, const uint32_t *locations, size_t depth)
{
	int stack = interner_add(&wakers->stacks, locations, depth * sizeof(*locations));

	return stack < 0 ? stack : hashmap_put(&wakers->stacks_by_id, id, stack);
}

static int add_joined(void *context, struct profile *profile, size_t index,
		      struct profile_sample sample)
{
	struct joining *joining = context;
	const struct interner *stacks = &joining->wakers->stacks;
	const struct hashmap_entry *waker = hashmap_find(&joining->stacks, sample.locations[0]);
	bool has_placeholder = location_is_marker(profile, sample.locations[0], MARKER_WOKEN_BY);

	(void)index;
	sample.locations += has_placeholder;
	sample.depth -= has_placeholder;
	if (!waker)
		return profile_add_sample(profile, &sample);
	if (vector_assign(&joining->joined, interner_data(stacks, waker->number),
			  interner_size(stacks, waker->number) / sizeof(uint32_t)) ||
	    vector_push(&joining->joined, joining->woken_by) ||
	    vector_splice(&joining->joined, joining->joined.count, 0, sample.locations,
			  sample.depth))
		return -ENOMEM;
	sample.locations = joining->joined.items;
	sample.depth = joining->joined.count;
	return profile_add_sample(profile, &sample);
}

int wakers_join(const struct wakers *wakers, struct profile *profile)
{
	struct joining joining = { .wakers = wakers };
	int err = 0;

	if (!wakers->placeholders.count)
		return 0;
	hashmap_for_each(placeholder, &wakers->placeholders) {
		const struct hashmap_entry *stack =
			hashmap_find(&wakers->stacks_by_id, placeholder->key);

		joining.woken_by = placeholder->number;
		if (!err && stack)
			err = hashmap_put(&joining.stacks, placeholder->number, stack->number);
	}
	err = err ?: timeline_regroup(&(tick_list){}, profile, add_joined, &joining);
	hashmap_deinit(&joining.stacks);
	vector_deinit(&joining.joined);
	return err;
}
