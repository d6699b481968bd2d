// SPDX-License-Identifier: BSD-2-Clause
/* Ruby's JIT. Its code has no unwind data, so bpf/runtime/ruby/yjit_step.h steps it. */
#include "base/text.h"
#include "user/runtime/interpreter_text.h"
#include "user/runtime/native_step.h"

#include "bpf/runtime/ruby/yjit.skel.h"
#include "bpf/runtime/ruby/yjit_step.h"

static bool matches(const char *path)
{
	return starts_with(base_name(path), "ruby") || starts_with(base_name(path), "libruby");
}

static enum probe_verdict probe_process(const struct elf_file *elf, uint64_t bias,
					const struct process_memory *memory,
					struct runtime_facts *facts)
{
	(void)memory;
	return probe_interpreter_text(elf, bias, "rb_iseq_eval", facts);
}

const struct runtime yjit_runtime = {
	.title = "YJIT",
	.bpf_object = yjit_bpf__elf_bytes,
	.programs = "ruby*",
	.matches = matches,
	.probe_process = probe_process,
	.stepper = &(const struct stepper_ops){ .step = runtime_step },
};
