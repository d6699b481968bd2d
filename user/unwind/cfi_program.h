/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs a function's call frame instructions (DWARF 5, section 6.4.2). */
#pragma once

#include "user/unwind/cfi_entry.h"
#include "user/unwind/rows.h"

/*
 * Adds the rows of @fde. From a malformed instruction on, they are RULE_UNSUPPORTED.
 * Returns 0 or -ENOMEM.
 */
int cfi_program_describe(const struct fde *fde, struct rows *rows);
