/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The BPF side of a runtime whose frames lie on the native stack, among those of C code.
 *
 * The program goes on with the sampler's walk, where that stopped, and takes it to its end. It has
 * the native step too, so a stack can cross between the two any number of times.
 */
#pragma once

#include "bpf/core/walk.bpf.h"
#include "bpf/runtime/program.bpf.h"

/*
 * The runtime's step header defines this. It returns false, and changes nothing, if the code at
 * @state->pc is not the runtime's. Otherwise it fills in @step and moves @state to the caller.
 */
static inline bool runtime_step(const struct runtime_facts *facts, struct unwind_state *state,
				const void *memory, struct runtime_step *step);

/* A read costs as much as the rest of a step, so a walk keeps the words that it has read. */
static __always_inline bool runtime_read(const void *memory, void *to, uint64_t size,
					 uint64_t address)
{
	if (!memory || !__builtin_constant_p(size) || size != sizeof(uint64_t))
		return !read_user(to, size, address);

	struct sample *sample = (struct sample *)memory;
	struct cached_word *word = &sample->heap[(hash_word(0, address) >> 32) % CACHED_WORDS];

	if (word->address != address)
		word->address = read_user(&word->value, size, address) ? 0 : address;
	*(uint64_t *)to = word->value;
	return word->address;
}

GLOBAL __attribute__((flatten)) enum step_result step_runtime_frame(struct sample *sample)
{
	struct runtime_step step = {};

	if (!sample)
		return STEP_DECLINED;
	sample->state.is_guess = false;
	if (!runtime_step(&sample->facts, &sample->state, sample, &step))
		return step.needs_worker ? STEP_ELSEWHERE : STEP_DECLINED;
	sample->key.status = step.status;
	if (step.is_hidden) {
		sample->place.is_in_jit |= !sample->depth;
		return STEP_TAKEN;
	}
	push_frame(sample, frame_of_runtime(sample->runtime, step.frame.position) |
				   FRAME_GUESSED * sample->state.is_guess);
	push_word(sample, step.frame.id);
	announce_frame(sample, step.frame.id, step.frame.position & FRAME_MAX_POSITION);
	return STEP_TAKEN;
}

static __always_inline enum step_result step_without_table(struct sample *sample)
{
	return step_runtime_frame(sample);
}

static __always_inline void run_stepper(struct sample *sample)
{
	if (sample->stage != STAGE_STEPPER)
		return;
	__builtin_memset(sample->heap, 0, sizeof(sample->heap));
	walk_frames(sample);
}
