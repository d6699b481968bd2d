/* SPDX-License-Identifier: BSD-2-Clause */
/* Names a frame of any kind. */
#pragma once

#include "user/runtime/runtime.h"

/* As ->name() of struct stepper_ops. */
size_t v8_name(const struct runtime_facts *facts, const struct process_memory *memory,
	       struct runtime_frame frame, struct language_frame functions[MAX_INLINED_FUNCTIONS]);
