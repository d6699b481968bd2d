/* SPDX-License-Identifier: BSD-2-Clause */
/* Names the frames of JavaScript functions, in each of V8's tiers. */
#pragma once

#include "user/runtime/v8/v8_heap.h"

/* These are as ->name() of struct stepper_ops, for the frames of their kinds. */
size_t v8_name_interpreted(struct v8_heap *heap, struct runtime_frame frame,
			   struct language_frame *function);
size_t v8_name_compiled(struct v8_heap *heap, struct runtime_frame frame,
			struct language_frame functions[MAX_INLINED_FUNCTIONS]);

/* Optimised code knows the function that it was compiled from, and baseline code the bytecode. */
struct v8_origin {
	uint64_t shared, bytecode;
};

/* For the code just before @pc. Returns false if that is not on V8's heap. */
bool v8_code_origin(struct v8_heap *heap, uint64_t pc, struct v8_origin *origin);

bool v8_origin_is(struct v8_heap *heap, struct v8_origin origin, uint64_t shared);
