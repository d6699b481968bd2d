// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
#include "bpf/runtime/stepper.bpf.h"

#include "bpf/runtime/beam/beam_step.h"

static inline bool beam_read_stack(const struct unwind_state *state, const void *memory,
				   uint64_t address, uint64_t *word)
{
	return unwind_read(state, memory, address, word);
}

static __always_inline void run_runtime(struct sample *sample)
{
	run_stepper(sample);
}
