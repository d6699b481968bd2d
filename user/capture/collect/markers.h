/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Frames that stand for no code, and what they say about a stack. This is for the profiles of a
 * running capture, since a stored one has only the markers' names.
 */
#pragma once

#include "user/capture/config/stats.h"
#include "user/profile/profile.h"

enum marker {
	MARKER_NONE,
	MARKER_TRUNCATED,
	MARKER_INCOMPLETE,
	MARKER_LOST,
	MARKER_USER,	  /* under --kernel-only, a sample in user mode */
	MARKER_KERNEL,	  /* under --user-only, a kernel thread */
	MARKER_UNSAMPLED, /* time that was too little for a stack to be taken */
	MARKER_GAP,	  /* inside a stack, for FRAME_GAP */
	MARKER_RARE,
	MARKER_WOKEN_BY,
};

/* Returns a new location, or fails as profile_add_location() does. */
int marker_add(struct profile *profile, enum marker marker);

static inline bool location_is_marker(const struct profile *profile, uint32_t location,
				      enum marker marker)
{
	return profile->locations.items[location].marker == marker;
}

enum stack_kind stack_kind_of(const struct profile *profile, const uint32_t *locations,
			      size_t depth);
