// SPDX-License-Identifier: BSD-2-Clause
/* CPython's JIT and trampolines, which bpf/runtime/cpython/cpython_jit_step.h steps. */
#include "base/text.h"
#include "user/runtime/interpreter_text.h"
#include "user/runtime/native_step.h"

#include "bpf/runtime/cpython/cpython_jit.skel.h"
#include "bpf/runtime/cpython/cpython_jit_step.h"

static bool matches(const char *path)
{
	return starts_with(base_name(path), "python") || starts_with(base_name(path), "libpython");
}

static enum probe_verdict probe_process(const struct elf_file *elf, uint64_t bias,
					const struct process_memory *memory,
					struct runtime_facts *facts)
{
	(void)memory;
	return probe_interpreter_text(elf, bias, "_PyEval_EvalFrameDefault", facts);
}

const struct runtime cpython_jit_runtime = {
	.title = "Python JIT",
	.bpf_object = cpython_jit_bpf__elf_bytes,
	.matches = matches,
	.probe_process = probe_process,
	.stepper = &(const struct stepper_ops){ .step = runtime_step },
};
