// SPDX-License-Identifier: BSD-2-Clause
/* Ruby's JIT. Its code has no unwind data, so bpf/runtime/ruby/yjit_step.h steps it. */
#include "base/text.h"
#include "user/runtime/machine_code.h"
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
	const struct elf_section *text = elf_file_section(elf, ".text");
	struct elf_symbol symbol = { .name = "rb_iseq_eval" };

	(void)memory;
	elf_symbols_find(elf, SHT_DYNSYM, &symbol, 1);
	if (!text || !symbol.is_found || !machine_code_is_ours(elf))
		return PROBE_UNRELATED;
	memcpy(facts, &(struct yjit){ bias + text->header.sh_addr, text->header.sh_size },
	       sizeof(struct yjit));
	return PROBE_READABLE;
}

const struct runtime yjit_runtime = {
	.title = "YJIT",
	.bpf_object = yjit_bpf__elf_bytes,
	.programs = "ruby*",
	.matches = matches,
	.probe_process = probe_process,
	.stepper = &(const struct stepper_ops){ .step = runtime_step },
};
