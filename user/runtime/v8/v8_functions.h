/* SPDX-License-Identifier: BSD-2-Clause */
/* Names a JavaScript function, given its SharedFunctionInfo. */
#pragma once

#include "user/runtime/v8/v8_heap.h"

/* A place in a function whose own is not known. */
#define V8_NO_POSITION (-1)

/* What v8_stamp() gives for the function. */
uint32_t v8_function_stamp(struct v8_heap *heap, uint64_t shared);

/* The function's BytecodeArray, or 0 if the collector has dropped it. */
uint64_t v8_function_bytecode(struct v8_heap *heap, uint64_t shared);

/* @position is in the script's source. Returns false if @shared is no function that is alive. */
bool v8_function_describe(struct v8_heap *heap, uint64_t shared, int64_t position,
			  struct language_frame *function);
