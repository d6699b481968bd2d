/* SPDX-License-Identifier: BSD-2-Clause */
/* Names the frames of WebAssembly functions. */
#pragma once

#include "user/runtime/v8/v8_heap.h"

/* As ->name() of struct stepper_ops, for a frame of the kind V8_WASM. */
size_t v8_name_wasm(const struct v8 *v8, const struct process_memory *memory,
		    struct runtime_frame frame,
		    struct language_frame functions[MAX_INLINED_FUNCTIONS]);
