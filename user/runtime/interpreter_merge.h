/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Merges an interpreter's own stack into the native one.
 *
 * Each call of the interpreter's loop runs one group of interpreted frames, so the groups replace
 * the loop's frames in turn. The C frames between two groups stay if any of them is from another
 * file. Otherwise they are only the interpreter's way of making a call, and are left out.
 *
 * There can be more groups than loops. If the native walk ended early, the other groups belong to
 * loops that it never reached, and so they follow its last frame. If it is whole, they go where
 * a guessed step may have skipped a loop, or else to the outermost loop.
 */
#pragma once

#include "user/runtime/runtime_files.h"

/* The runtime of the interpreter that @stack is running in, or 0. */
uint32_t interpreter_of(struct runtime_files *files, const struct runtime_sample *sample,
			const struct frame_stack *stack);

/*
 * For a stack that has such an interpreter. If the interpreted frames are missing, the stack is
 * marked as incomplete. Returns 0, or fails as frame_table_locate() does.
 */
int interpreter_merge(struct runtime_files *files, const struct runtime_sample *sample,
		      struct frame_stack *stack, struct frame_table *frames);
