/* SPDX-License-Identifier: BSD-2-Clause */
/* Rows for Go code. Frame pointers would lose the caller of every function without a frame. */
#pragma once

#include "base/elf/go_table.h"
#include "user/unwind/rows.h"

/* Describes all that @rows wants, which must lie within @table's code. Returns 0 or -ENOMEM. */
int go_rows_describe(const struct elf_file *elf, const struct go_table *table, struct rows *rows);
