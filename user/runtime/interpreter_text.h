/* SPDX-License-Identifier: BSD-2-Clause */
/* The probe of a process for a step that needs only struct interpreter_text. */
#pragma once

#include "bpf/shared/runtime_records.h"
#include "user/runtime/machine_code.h"

/* The file is the interpreter if it exports @function. */
static inline enum probe_verdict probe_interpreter_text(const struct elf_file *elf, uint64_t bias,
							const char *function,
							struct runtime_facts *facts)
{
	const struct elf_section *text = elf_file_section(elf, ".text");
	struct elf_symbol symbol = { .name = function };

	elf_symbols_find(elf, SHT_DYNSYM, &symbol, 1);
	if (!text || !symbol.is_found || !machine_code_is_ours(elf))
		return PROBE_UNRELATED;
	memcpy(facts,
	       &(struct interpreter_text){ bias + text->header.sh_addr, text->header.sh_size },
	       sizeof(struct interpreter_text));
	return PROBE_READABLE;
}
