// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/collect/jit_gaps.h"

#include <errno.h>

#include "base/util.h"
#include "user/capture/collect/markers.h"
#include "user/profile/regroup.h"

typedef VECTOR(uint32_t) location_list;

/* Only a JIT frame that has a name is in this mapping. */
static bool is_jit_mapping(const struct profile *profile, uint32_t mapping)
{
	return mapping != PROFILE_NO_MAPPING &&
	       !strcmp(profile_string(profile, profile->mappings.items[mapping].file), PROFILE_JIT);
}

static bool has_jit_names(const struct profile *profile)
{
	for (size_t i = 0; i < profile->mappings.count; i++)
		if (is_jit_mapping(profile, i))
			return true;
	return false;
}

/* @scratch is a location_list. */
static int add_closed(void *scratch, struct profile *profile, size_t index,
		      struct profile_sample sample)
{
	location_list *kept = scratch;
	bool is_vouched = false;

	(void)index;
	kept->count = 0;
	for (size_t i = 0; i < sample.depth; i++) {
		uint32_t location = sample.locations[i];

		if (!(is_vouched && location_is_marker(profile, location, MARKER_GAP)) &&
		    vector_push(kept, location))
			return -ENOMEM;
		is_vouched = is_jit_mapping(profile, profile->locations.items[location].mapping);
	}
	sample.locations = kept->items;
	sample.depth = kept->count;
	return profile_add_sample(profile, &sample);
}

int jit_gaps_close(struct profile *profile, tick_list *timeline)
{
	if (!has_jit_names(profile))
		return 0;

	AUTO_FREE uint32_t *places = calloc(profile_sample_count(profile) + 1, sizeof(*places));
	AUTO_VECTOR location_list kept = {};

	if (!places || profile_regroup(profile, add_closed, &kept, places))
		return -ENOMEM;
	timeline_move(timeline, places);
	return 0;
}
