// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
#include "bpf/runtime/stepper.bpf.h"

#include "bpf/runtime/v8/v8_step.h"

static inline struct v8_function confirm_function(const struct v8_walk *walk,
						  struct v8_function seen, bool is_interpreted)
{
	(void)walk, (void)is_interpreted;
	return seen;
}

static __always_inline void run_runtime(struct sample *sample)
{
	if (sample->stage == STAGE_STEPPER && !sample->depth)
		inspect_leaf(sample);
	run_stepper(sample);
}
