// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/collect/markers.h"

#include "base/util.h"

static const char *const names[] = {
	[MARKER_TRUNCATED] = PROFILE_TRUNCATED,
	[MARKER_INCOMPLETE] = PROFILE_INCOMPLETE,
	[MARKER_LOST] = PROFILE_LOST,
	[MARKER_USER] = "[user]",
	[MARKER_KERNEL] = PROFILE_KERNEL,
	[MARKER_UNSAMPLED] = "[unsampled]",
	[MARKER_GAP] = PROFILE_GAP,
	[MARKER_RARE] = PROFILE_RARE_STACKS,
};

static const struct {
	enum marker marker;
	enum stack_kind kind;
} roots[] = {
	{ MARKER_TRUNCATED, KIND_TRUNCATED }, { MARKER_INCOMPLETE, KIND_INCOMPLETE },
	{ MARKER_RARE, KIND_RARE },	      { MARKER_UNSAMPLED, KIND_UNSAMPLED },
	{ MARKER_LOST, KIND_LOST },
};

const char *marker_name(enum marker marker)
{
	return names[marker];
}

int marker_add(struct profile *profile, enum marker marker)
{
	struct profile_source source = { .name = names[marker], .system_name = names[marker] };
	int location = profile_add_location(profile);

	return location < 0 ? location : profile_add_line(profile, location, &source) ?: location;
}

bool location_is_marker(const struct profile *profile, uint32_t location, enum marker marker)
{
	const struct profile_location *place = &profile->locations.items[location];

	return place->mapping == PROFILE_NO_MAPPING && place->line_count &&
	       !strcmp(profile_string(profile, profile_frame_name(profile, place, 0)),
		       names[marker]);
}

enum stack_kind stack_kind_of(const struct profile *profile, const uint32_t *locations,
			      size_t depth)
{
	for (size_t i = 0; depth && i < ARRAY_SIZE(roots); i++)
		if (location_is_marker(profile, locations[depth - 1], roots[i].marker))
			return roots[i].kind;
	for (size_t i = 0; i < depth; i++)
		if (location_is_marker(profile, locations[i], MARKER_GAP))
			return KIND_INCOMPLETE;
	return KIND_WHOLE;
}
