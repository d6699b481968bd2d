// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/jit_gaps.h"

#include <errno.h>

#include "base/util.h"

typedef VECTOR(uint32_t) location_list;

static bool is_marker(const struct profile *profile, uint32_t index, const char *marker)
{
	const struct profile_location *location = &profile->locations.items[index];

	return location->mapping == PROFILE_NO_MAPPING && location->line_count &&
	       !strcmp(profile_string(profile, profile_frame_name(profile, location, 0)), marker);
}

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

static bool is_whole(const struct profile *profile, const struct profile_sample *sample)
{
	for (size_t i = 0; i < sample->depth; i++)
		if (is_marker(profile, sample->locations[i], PROFILE_GAP) ||
		    is_marker(profile, sample->locations[i], PROFILE_INCOMPLETE) ||
		    is_marker(profile, sample->locations[i], PROFILE_TRUNCATED))
			return false;
	return true;
}

/* Returns the sample's new index, or -ENOMEM. @kept is scratch space. */
static int add_closed(struct capture_result *result, struct profile_sample sample,
		      location_list *kept)
{
	struct profile *profile = result->profile;
	bool is_vouched = false;

	kept->count = 0;
	for (size_t i = 0; i < sample.depth; i++) {
		uint32_t location = sample.locations[i];

		if (!(is_vouched && is_marker(profile, location, PROFILE_GAP)) &&
		    vector_push(kept, location))
			return -ENOMEM;
		is_vouched = is_jit_mapping(profile, profile->locations.items[location].mapping);
	}

	bool had_gap = kept->count < sample.depth;

	sample.locations = kept->items;
	sample.depth = kept->count;
	if (had_gap && is_whole(profile, &sample)) {
		result->stats.stacks[STACK_INCOMPLETE] -= sample.values[0];
		result->stats.stacks[STACK_WHOLE] += sample.values[0];
	}
	return profile_add_sample(profile, &sample);
}

int jit_gaps_close(struct capture_result *result)
{
	struct profile *profile = result->profile;

	if (!has_jit_names(profile))
		return 0;

	AUTO_PROFILE struct profile *old = profile_take_samples(profile);
	size_t count = old ? profile_sample_count(old) : 0;
	AUTO_FREE uint32_t *places = calloc(count + 1, sizeof(*places));
	AUTO_VECTOR location_list kept = {};

	if (!old || !places)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		int place = add_closed(result, profile_sample(old, i), &kept);

		if (place < 0)
			return place;
		places[i] = place;
	}
	vector_for_each(tick, &result->timeline)
		tick->sample = places[tick->sample];
	return 0;
}
