/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Rows for functions that have no unwind data, and so are stepped by frame pointer. That step is
 * right only while a function has pointed the frame pointer at its own frame. Where a symbol says
 * where a function begins, its instructions show whether and when it does. The rest stays a guess.
 *
 * This serves where derive.h cannot: for 32-bit x86 code, and in a build that has no Zydis.
 */
#pragma once

#include "base/elf/elf_file.h"
#include "user/unwind/rows.h"

/* Describes [@start, @end). Returns 0 or -ENOMEM. */
int prologues_describe(const struct elf_file *elf, uint64_t start, uint64_t end, struct rows *rows);
