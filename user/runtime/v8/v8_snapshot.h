/* SPDX-License-Identifier: BSD-2-Clause */
/* Steps V8's frames in a copy of a stack, while the heap has moved on. */
#pragma once

#include "user/runtime/runtime.h"

/* As ->step() of struct stepper_ops. */
bool v8_step_snapshot(const struct runtime_facts *facts, struct unwind_state *state,
		      const void *memory, struct runtime_step *step);
