/* SPDX-License-Identifier: BSD-2-Clause */
/* What the targets for steppers share. A process's memory is a part of the input, at @base. */
#pragma once

#include "tests/fuzz/fuzz.h"
#include "user/runtime/runtime.h"

/* Each address has two bytes, so that mutations often hit something. */
struct unwind_state take_state(struct cursor *input, uint64_t base);

/* Walks from @state, and names each frame. The stack is in @image too. */
void step_and_name(const struct runtime *runtime, const struct runtime_facts *facts,
		   struct unwind_state state, struct process_memory memory, struct cursor image,
		   uint64_t base);
