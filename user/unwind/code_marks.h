/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Rows that come from patterns in the bytes of code, whether that has unwind data or not. Both
 * functions take the file offsets [@from, @to), which lie in @segment and in one chunk. They add to
 * the rows of that chunk, and return 0 or -ENOMEM.
 */
#pragma once

#include "base/elf/elf_file.h"
#include "user/unwind/rows.h"

/* The table that FRAME_CALL_SITES leads to. */
int code_marks_call_sites(const struct elf_file *elf, const GElf_Phdr *segment, uint64_t from,
			  uint64_t to, struct rows *chunk);

/* Marks the code that the first function of a fiber returns to, in place of the rows it has. */
int code_marks_fiber_roots(const struct elf_file *elf, const GElf_Phdr *segment, uint64_t from,
			   uint64_t to, struct rows *chunk);
