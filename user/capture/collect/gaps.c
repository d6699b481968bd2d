// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/collect/gaps.h"

#include "base/util.h"
#include "user/capture/collect/markers.h"

struct closing {
	const bool *is_vouched; /* by location */
	location_list kept;
};

static int add_closed(void *context, struct profile *profile, size_t index,
		      struct profile_sample sample)
{
	struct closing *closing = context;

	(void)index;
	closing->kept.count = 0;
	for (size_t i = 0; i < sample.depth; i++) {
		if (i && closing->is_vouched[sample.locations[i - 1]] &&
		    location_is_marker(profile, sample.locations[i], MARKER_GAP))
			continue;
		if (vector_push(&closing->kept, sample.locations[i]))
			return -ENOMEM;
	}
	sample.locations = closing->kept.items;
	sample.depth = closing->kept.count;
	return profile_add_sample(profile, &sample);
}

int gaps_close(struct profile *profile, tick_list *timeline, const location_list *vouched)
{
	if (!vouched->count)
		return 0;

	AUTO_FREE bool *is_vouched = calloc(profile->locations.count, sizeof(*is_vouched));
	struct closing closing = { .is_vouched = is_vouched };

	if (!is_vouched)
		return -ENOMEM;
	vector_for_each(location, vouched)
		is_vouched[*location] = true;

	int err = timeline_regroup(timeline, profile, add_closed, &closing);

	vector_deinit(&closing.kept);
	return err;
}
