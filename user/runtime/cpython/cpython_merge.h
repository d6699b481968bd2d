/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Putting Python frames where the interpreter's C frames were.
 *
 * Each call of the interpreter's loop runs one group of Python frames, so the groups replace the
 * loop's frames in turn. Between two groups, C frames stay if any of them is from another file. If
 * not they are the interpreter's way of making a call, and go.
 */
#pragma once

#include "user/runtime/cpython/cpython_file.h"
#include "user/runtime/runtime.h"

/* The interpreter that has the file id @id. */
struct cpython_place {
	uint32_t id;
	const struct cpython_file *file;
};

static inline bool cpython_is_loop(struct cpython_place place, uint64_t frame)
{
	const struct file_range *loop = place.file->loop;

	return frame_file(frame) == place.id &&
	       (frame_offset(frame) - loop[0].offset < loop[0].size ||
		frame_offset(frame) - loop[1].offset < loop[1].size);
}

/* Returns 0, or fails as runtime_frames_locate() does. */
int cpython_weave(struct cpython_place place, const struct runtime_sample *sample,
		  struct woven_stack *stack, struct runtime_frames *frames);
