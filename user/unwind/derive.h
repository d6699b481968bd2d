/* SPDX-License-Identifier: BSD-2-Clause */
/* Rows for code that has no unwind data, worked out from its instructions. */
#pragma once

#include "user/unwind/references.h"
#include "user/unwind/rows.h"

/*
 * Describes @stretch, as far as @rows wants it. Code about which nothing can be said gets
 * RULE_FRAME_POINTER. instruction_prepare() must have succeeded. Returns 0 or -ENOMEM.
 */
int derive_rows(struct references *references, struct code_range stretch, struct rows *rows);

/*
 * Replaces each of @addresses by the start of its function, if that can be found. There is at least
 * one. They are sorted, lie in @stretch, and are at most a chunk apart. Returns 0 or -ENOMEM.
 */
int derive_functions(struct references *references, struct code_range stretch, uint64_t *addresses,
		     size_t count);
