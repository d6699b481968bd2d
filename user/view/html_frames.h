/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Converts stacks to the frames that the flame graph's page uses. Each line of a location becomes
 * one frame, which has no address, and has a kind that picks its colour. A table that is zeroed
 * except for ->profile is empty.
 */
#pragma once

#include "user/profile/profile.h"

/* Keep this in the order of KINDS in page/profile.js. */
enum html_kind {
	HTML_USER,
	HTML_KERNEL,
	HTML_JAVA,
	HTML_JAVASCRIPT,
	HTML_WASM,
	HTML_INTERPRETER,
	HTML_MARKER,
	HTML_LABEL,
};

struct html_frame {
	uint32_t name, file, module; /* strings of the profile */
	uint16_t kind, inlined;
	int64_t line;
};

typedef VECTOR(uint32_t) html_stack;

struct html_frames {
	const struct profile *profile;
	struct interner frames;
	uint32_t *
		of_line; /* for each of the profile's lines, 1 + its frame, or 0 until it is used */
};

void html_frames_deinit(struct html_frames *table);

/* Sets @stack to @sample's frames, root first, as ids in ->frames. Returns 0 or -ENOMEM. */
int html_frames_of(struct html_frames *table, const struct profile_sample *sample,
		   html_stack *stack);
