/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds the tables of a 64-bit Go program, from Go 1.18 on, through the runtime's "moduledata"
 * struct. The header of the pclntab is not enough: it may have no section of its own, it may not
 * say where Go's code starts, and it never says where the inline trees are.
 */
#pragma once

#include "base/elf/elf_file.h"

/* The parts of the pclntab, in the order in which they follow its header. */
enum go_part {
	GO_NAMES,
	GO_UNITS, /* for each compilation unit, offsets in GO_FILES */
	GO_FILES,
	GO_VALUES,
	GO_FUNCTIONS, /* a sorted index, and then a record for each */
	GO_PARTS,
};

struct go_span {
	uint64_t address, size;
};

struct go_module {
	bool has_start_lines; /* the format of Go 1.20 and later */
	unsigned int quantum; /* the unit of code lengths */
	uint64_t function_count;
	uint64_t text;		       /* the base address of code offsets */
	uint64_t code_start, code_end; /* of the first and the last function */
	uint64_t function_data;	       /* the base address of inline trees; 0 if unknown */
	struct go_span parts[GO_PARTS];
};

/* Returns 0, -ENOMEM, or -ENOENT if @elf is no such program or is damaged. */
int go_module_find(const struct elf_file *elf, struct go_module *module);
