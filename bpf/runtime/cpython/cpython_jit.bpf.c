// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
#include "bpf/runtime/stepper.bpf.h"

#include "bpf/runtime/cpython/cpython_jit_step.h"

static __always_inline void run_runtime(struct sample *sample)
{
	run_stepper(sample);
}
