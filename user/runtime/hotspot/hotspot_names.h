/* SPDX-License-Identifier: BSD-2-Clause */
/* Names the frames that hotspot_step.h makes. */
#pragma once

#include "user/runtime/runtime.h"

/* This is the name() of struct stepper_ops. */
size_t hotspot_name(const struct runtime_facts *facts, const struct process_memory *memory,
		    struct runtime_frame frame,
		    struct language_frame functions[MAX_INLINED_FUNCTIONS]);
