/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Rows for code that comes without call frame information even in a stock binary: _init and _fini,
 * the C runtime's constructor stubs, some linkers' PLTs, the tail of clone(), signal trampolines,
 * and arm64's vDSO.
 * A short process spends a good part of its life taking page faults in these.
 */
#pragma once

#include "user/unwind/references.h"
#include "user/unwind/rows.h"

struct bare_code {
	struct references references;
	bool has_generated_code;
};

/* Describes [@start, @end), falling back on frame pointers. Returns 0 or -ENOMEM. */
int stubs_describe(struct bare_code *bare, uint64_t start, uint64_t end, struct rows *rows);

/* Whether [@start, @end) is a signal trampoline and nothing else. */
bool stubs_is_trampoline(const struct elf_file *elf, uint64_t start, uint64_t end);
