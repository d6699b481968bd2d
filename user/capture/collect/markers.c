// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/collect/markers.h"

static const struct {
	const char *name;
	enum stack_kind kind; /* of a stack that has it at the root */
} markers[] = {
	[MARKER_NONE] = { "", KIND_WHOLE },
	[MARKER_TRUNCATED] = { PROFILE_TRUNCATED, KIND_TRUNCATED },
	[MARKER_INCOMPLETE] = { PROFILE_INCOMPLETE, KIND_INCOMPLETE },
	[MARKER_LOST] = { PROFILE_LOST, KIND_LOST },
	[MARKER_USER] = { "[user]", KIND_WHOLE },
	[MARKER_KERNEL] = { PROFILE_KERNEL, KIND_WHOLE },
	[MARKER_UNSAMPLED] = { "[unsampled]", KIND_UNSAMPLED },
	[MARKER_GAP] = { PROFILE_GAP, KIND_INCOMPLETE },
	[MARKER_RARE] = { PROFILE_RARE_STACKS, KIND_RARE },
	[MARKER_WOKEN_BY] = { PROFILE_WOKEN_BY, KIND_WHOLE },
};

int marker_add(struct profile *profile, enum marker marker)
{
	struct profile_source source = { .name = markers[marker].name,
					 .system_name = markers[marker].name };
	int location = profile_add_location(profile);

	if (location < 0)
		return location;
	profile->locations.items[location].marker = marker;
	return profile_add_line(profile, location, &source) ?: location;
}

enum stack_kind stack_kind_of(const struct profile *profile, const uint32_t *locations,
			      size_t depth)
{
	enum marker root =
		depth ? profile->locations.items[locations[depth - 1]].marker : MARKER_NONE;

	for (size_t i = 0; markers[root].kind == KIND_WHOLE && i < depth; i++)
		if (location_is_marker(profile, locations[i], MARKER_GAP))
			return KIND_INCOMPLETE;
	return markers[root].kind;
}
