/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds out which V8 a process has, and where its tables are. */
#pragma once

#include "bpf/runtime/v8/v8.h"
#include "user/runtime/runtime.h"

/* Whether the file exports V8's constants for debuggers. */
bool v8_is_in_file(const struct elf_file *elf);

/* NULL for a version that is not known. */
const struct v8_layout *v8_find_layout(int32_t major, int32_t minor);

/* As ->probe_process() of struct runtime. */
enum probe_verdict v8_probe(const struct elf_file *elf, uint64_t bias,
			    const struct process_memory *memory, struct runtime_facts *facts);
