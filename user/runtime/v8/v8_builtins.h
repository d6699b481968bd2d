/* SPDX-License-Identifier: BSD-2-Clause */
/* Names the builtins, wherever an isolate has put them. */
#pragma once

#include "bpf/runtime/v8/v8.h"
#include "user/runtime/runtime.h"

/* Whether the code just before @pc is a builtin. */
bool v8_has_builtin(const struct v8 *v8, const struct process_memory *memory, uint64_t pc);

/* As ->name() of struct stepper_ops, for a frame of the kind V8_BUILTIN. */
size_t v8_name_builtin(const struct v8 *v8, const struct process_memory *memory,
		       struct runtime_frame frame, struct language_frame *functions);
