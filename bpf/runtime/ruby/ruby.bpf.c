// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
#include "bpf/runtime/ruby/ruby_step.h"

#include "bpf/runtime/interpreter.bpf.h"

static __always_inline void run_runtime(struct sample *sample)
{
	run_interpreter(sample);
}
