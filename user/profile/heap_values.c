// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/heap_values.h"

#include <errno.h>

static const char *const names[HEAP_COLUMNS] = { "alloc_objects", "alloc_space", "inuse_objects",
						 "inuse_space" };

int heap_add_types(struct profile *profile)
{
	size_t width = profile->sample_types.count, count = profile_sample_count(profile);

	if (width == HEAP_COLUMNS)
		return 0;
	if (vector_reserve(&profile->sample_types, HEAP_COLUMNS) ||
	    vector_reserve(&profile->values, count * HEAP_COLUMNS))
		return -ENOMEM;
	for (size_t i = width; i < HEAP_COLUMNS; i++)
		if (profile_value_type(profile, names[i], i % 2 ? "bytes" : "count",
				       &profile->sample_types.items[i]))
			return -ENOMEM;
	for (size_t i = count * HEAP_COLUMNS; i--;) {
		size_t sample = i / HEAP_COLUMNS, column = i % HEAP_COLUMNS;

		profile->values.items[i] =
			column < width ? profile->values.items[sample * width + column] : 0;
	}
	profile->sample_types.count = HEAP_COLUMNS;
	profile->values.count = count * HEAP_COLUMNS;
	return 0;
}

void heap_drop_in_use(struct profile *profile)
{
	size_t width = profile->sample_types.count;

	profile->sample_types.count = INUSE_OBJECTS;
	profile->values.count = profile_sample_count(profile) * INUSE_OBJECTS;
	for (size_t i = 0; i < profile->values.count; i++)
		profile->values.items[i] =
			profile->values.items[i / INUSE_OBJECTS * width + i % INUSE_OBJECTS];
}

bool heap_has_in_use(const struct profile *profile)
{
	for (int i = 0; i < HEAP_COLUMNS; i++)
		if (profile_find_sample_type(profile, names[i]) != i)
			return false;
	return profile->sample_types.count == HEAP_COLUMNS;
}

void heap_clear_in_use(struct profile *profile, bool also_of_ended)
{
	int state = also_of_ended ? -1 : profile_find_string(profile, STATE_KEY);

	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);
		int64_t *values = &profile->values.items[i * HEAP_COLUMNS];

		if (!sample_label(&sample, state))
			values[INUSE_OBJECTS] = values[INUSE_SPACE] = 0;
	}
}
