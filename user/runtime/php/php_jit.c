// SPDX-License-Identifier: BSD-2-Clause
/* PHP's JIT. Its code has no unwind data, so bpf/runtime/php/php_jit_step.h steps it. */
#include "base/text.h"
#include "base/util.h"
#include "user/runtime/machine_code.h"
#include "user/runtime/native_step.h"

#include "bpf/runtime/php/php_jit.skel.h"
#include "bpf/runtime/php/php_jit_step.h"

_Static_assert(sizeof(struct php_jit) <= sizeof(struct runtime_facts), "it travels in them");

static bool matches(const char *path)
{
	return starts_with(base_name(path), "php") || starts_with(base_name(path), "libphp");
}

/* The loop has its whole frame in its longest stretch with one rule. */
static bool find_frame(const struct elf_file *elf, const struct elf_symbol *loop,
		       struct php_jit *jit)
{
	struct file_range range = machine_code_range(elf, loop->address, loop->size);
	uint64_t chunk = (range.offset + range.size / 2) & -CHUNK_SIZE, longest = 0;
	struct unwind_data *functions = NULL;
	struct rows rows = {};

	if (unwind_data_open(elf, &functions) || describe_chunk(functions, chunk, &rows))
		rows.list.count = 0;
	for (size_t i = 0; i < rows.list.count; i++) {
		const struct row *row = &rows.list.items[i];
		uint64_t into = chunk + row->address - range.offset;
		uint64_t size =
			(i + 1 < rows.list.count ? row[1].address : CHUNK_SIZE) - row->address;

		if (into >= range.size || size <= longest || row->rule.kind != RULE_CFA)
			continue;
		longest = size;
		jit->in_loop = loop->address + into;
		jit->base_register = row->rule.cfa_reg;
		jit->return_offset = (int64_t)row->rule.cfa_offset + row->rule.ra_offset;
	}
	vector_deinit(&rows.list);
	unwind_data_close(functions);
	return longest;
}

static enum probe_verdict probe_process(const struct elf_file *elf, uint64_t bias,
					const struct process_memory *memory,
					struct runtime_facts *facts)
{
	struct elf_symbol symbols[PHP_LOOP_CALLERS + 1] = { { .name = "zend_execute" },
							    { .name = "zend_call_function" },
							    { .name = "zend_generator_resume" },
							    { .name = "execute_ex" } };
	struct php_jit jit = {};

	(void)memory;
	elf_symbols_find(elf, SHT_DYNSYM, symbols, ARRAY_SIZE(symbols));
	if (!machine_code_is_ours(elf) || !find_frame(elf, &symbols[PHP_LOOP_CALLERS], &jit))
		return PROBE_UNRELATED;
	jit.in_loop += bias;
	for (size_t i = 0; i < PHP_LOOP_CALLERS; i++) {
		jit.callers[i].start = bias + symbols[i].address;
		jit.callers[i].size = symbols[i].size;
	}
	memcpy(facts, &jit, sizeof(jit));
	return PROBE_READABLE;
}

const struct runtime php_jit_runtime = {
	.title = "PHP JIT",
	.bpf_object = php_jit_bpf__elf_bytes,
	.programs = PHP_PROGRAMS,
	.matches = matches,
	.probe_process = probe_process,
	.stepper = &(const struct stepper_ops){ .step = runtime_step },
};
