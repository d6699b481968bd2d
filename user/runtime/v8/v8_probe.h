/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds out which V8 a process has, and where its tables are. */
#pragma once

#include "bpf/runtime/v8/v8.h"
#include "user/runtime/runtime.h"

/* Whether the file exports V8's constants for debuggers. */
bool v8_is_in_file(const struct elf_file *elf);

/* As ->probe_process() of struct runtime. */
enum probe_verdict v8_probe(const struct elf_file *elf, uint64_t bias,
			    const struct process_memory *memory, struct runtime_facts *facts);
