/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the builtins, which V8 calls its embedded blob, and the tables that describe them. */
#pragma once

#include "bpf/runtime/v8/v8.h"
#include "user/runtime/runtime.h"

/* An entry in the table of builtins begins with this. The entries are in the order of the code. */
struct v8_builtin_place {
	uint32_t offset, size;
};

/* An entry in the table of their names, which has the same order. */
struct v8_builtin_name {
	uint64_t text;
	uint32_t kind, unused[3];
};

/* Fills in the addresses in @v8, which must have its layout. */
enum probe_verdict v8_find_blob(const struct elf_file *elf, uint64_t bias,
				const struct process_memory *memory, struct v8 *v8);
