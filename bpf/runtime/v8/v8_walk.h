/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A step in progress, as v8_step.h shares it with the code for each architecture. */
#pragma once

#include "bpf/runtime/v8/v8.h"
#include "bpf/shared/runtime_step.h"
#include "bpf/shared/unwind_step.h"

struct v8_walk {
	const struct v8 *v8;
	const struct unwind_state *state;
	const void *memory;
	uint64_t pc, sp, fp;
	uint64_t builtins; /* where the leaf's isolate has them; the other frames do not need it */
};

/* What an instruction shows about the function that is about to run it. */
enum frame_sign {
	SIGN_NONE,
	SIGN_FRAMED,
	SIGN_FRAMELESS,
};

/* These give 0 for what cannot be read or is not known. */
static __always_inline uint64_t v8_stack(const struct v8_walk *walk, uint64_t address)
{
	return unwind_word(walk->state, walk->memory, address);
}

static __always_inline uint64_t v8_register(const struct v8_walk *walk, uint32_t reg)
{
	return unwind_value(walk->state, walk->memory, reg);
}

static __always_inline uint64_t v8_field(const struct v8_walk *walk, uint64_t object,
					 uint64_t offset)
{
	return object ? runtime_read_word(walk->memory, object + offset) : 0;
}

static __always_inline bool v8_is_builtin(const struct v8_walk *walk, uint64_t address)
{
	return address - walk->builtins < walk->v8->builtins_size;
}
