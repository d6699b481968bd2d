/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Converts stacks to the frames that browsers show. Each line of a location becomes
 * one frame, which has no address, and has a kind that picks its colour. A table that is zeroed
 * except for ->profile is empty.
 */
#pragma once

#include "user/profile/frame_kind.h"

struct flat_frame {
	uint32_t name, file, module; /* strings of the profile */
	uint16_t kind, inlined;
	int64_t line;
};

typedef VECTOR(uint32_t) flat_stack;

struct flat_frames {
	const struct profile *profile;
	struct interner frames;
	uint32_t *of_line; /* by the profile's line: 1 + its frame, or 0 until it is used */
};

void flat_frames_deinit(struct flat_frames *table);

/* Sets @stack to @sample's frames, root first, as ids in ->frames. Returns 0 or -ENOMEM. */
int flat_frames_of(struct flat_frames *table, const struct profile_sample *sample,
		   flat_stack *stack);
