/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Rows for code that has no call frame information. Even a stock binary has some: _init and _fini,
 * the C runtime's constructor stubs, some linkers' PLTs, the tail of clone(), signal trampolines,
 * and arm64's vDSO. A short process spends a good part of its life taking page faults in these.
 * They are read here, cheaply, and anything else is passed on to derive.h.
 */
#pragma once

#include "user/unwind/references.h"
#include "user/unwind/rows.h"

/* What is kept for one file. */
struct bare_code {
	struct references references;
	bool has_generated_code; /* a runtime steps that, so no rows are derived for it */
};

/* Describes [@start, @end), falling back on frame pointers. Returns 0 or -ENOMEM. */
int stubs_describe(struct bare_code *bare, uint64_t start, uint64_t end, struct rows *rows);

/* Whether [@start, @end) is a signal trampoline and nothing else. */
bool stubs_is_trampoline(const struct elf_file *elf, uint64_t start, uint64_t end);
