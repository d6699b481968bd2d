/* SPDX-License-Identifier: BSD-2-Clause */
/* V8's tables from offsets in code to positions in the source. */
#pragma once

#include "base/cursor.h"

struct v8_position {
	int64_t offset; /* in the script, or -1 */
	int32_t call;	/* the number of the inlined call that it is in, or -1 */
};

/* Unpacks the 64 bits in which V8 keeps one. */
struct v8_position v8_position_of(uint64_t bits);

/* The position of the code at @offset, in a table that V8 @major has written. */
struct v8_position v8_position_at(struct cursor table, uint8_t major, int64_t offset);

/*
 * The offset of the bytecode that baseline code runs at @offset, or -1 before the first. @table has
 * the size of the prologue, and then that of each bytecode's machine code. @sizes has three rows
 * with the size of each kind of bytecode: plain, and after the prefixes 0 and 1.
 */
int64_t v8_baseline_offset(struct cursor table, struct cursor bytecode, struct cursor sizes,
			   uint64_t offset);
