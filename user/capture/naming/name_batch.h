/* SPDX-License-Identifier: BSD-2-Clause */
/* A batch is a list of frames whose locations in a profile have no names yet. */
#pragma once

#include "user/profile/profile.h"

struct name_batch {
	struct profile *profile;
	const struct hashmap_entry *frames; /* sorted by key, with the location as the number */
	size_t count;
};

static inline void name_batch_place(const struct name_batch *batch, size_t index, uint32_t mapping,
				    uint64_t address)
{
	struct profile_location *location =
		&batch->profile->locations.items[batch->frames[index].number];

	location->mapping = mapping;
	location->address = address;
}

static inline int name_batch_name(const struct name_batch *batch, size_t index,
				  const struct profile_source *source)
{
	return profile_add_line(batch->profile, batch->frames[index].number, source);
}
