/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tells a program's own frames from those that every wait has: the kernel's, the C library's, a
 * language's runtime and standard library, and wrappers with names like WaitLatch or mutex_lock.
 */
#pragma once

#include "user/profile/frame_kind.h"

/* Zeroed except for ->profile, it is ready. */
struct own_frames {
	const struct profile *profile;
	VECTOR(uint8_t) by_line;
	VECTOR(uint32_t) names; /* strings of the profile */
};

void own_frames_deinit(struct own_frames *frames);

/*
 * Sets ->names to the innermost own function of a stack, and its own callers, from the leaf up. A
 * stack with none gives the nearest that it has. Wrappers count as own if @keeps_wrappers. Returns
 * 0 or -ENOMEM.
 */
int own_frames_find(struct own_frames *frames, const uint32_t *locations, size_t depth,
		    bool keeps_wrappers);

/* The depth of the marker [woken by] in @sample, or its whole depth if it has none. */
size_t waker_depth(const struct profile *profile, const struct profile_sample *sample);
