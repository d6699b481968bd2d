// SPDX-License-Identifier: BSD-2-Clause
/* Code that is in no file. */
#include "user/runtime/runtime.h"

#define UNNAMED "[jit]"

static bool claims(void *self, const struct runtime_sample *sample)
{
	(void)self;
	for (size_t i = 0; i < sample->depth; i++)
		if (sample->frames[i] & FRAME_ANONYMOUS)
			return true;
	return false;
}

static int weave(void *self, const struct runtime_sample *sample, struct woven_stack *stack,
		 struct runtime_frames *frames)
{
	static const struct profile_source unnamed = { .name = UNNAMED, .system_name = UNNAMED };

	(void)self;
	(void)sample;
	for (struct woven_frame *at = stack->frames; at < stack->frames + stack->depth; at++) {
		if (!(at->frame & FRAME_ANONYMOUS))
			continue;

		int result = runtime_frames_locate(frames, UNNAMED, sizeof(UNNAMED), &at->location);

		if (result > 0)
			result = profile_add_line(frames->profile, at->location, &unnamed);
		if (result < 0)
			return result;
		at->frame = 0;
	}
	return 0;
}

const struct runtime jit_runtime = { .language = LANGUAGE_JIT, .claims = claims, .weave = weave };
