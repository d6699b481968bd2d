/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finding a rule in a table. Compiled both to BPF and natively. */
#pragma once

#include "bpf/shared/unwind_table.h"

/* The includer supplies this. It may return NULL for an index that is out of range. */
static inline const union unwind_cell *unwind_arena_cell(const void *arena, uint32_t index);

/* All ones if @a <= @b. As a branch in the search, this would give the verifier 2^16 paths. */
static inline uint32_t mask_if_at_most(uint16_t a, uint16_t b)
{
	int32_t difference = a - b - 1;

	asm volatile("" : "+r"(difference));
	difference >>= 31;
	asm volatile("" : "+r"(difference));
	return difference;
}

static inline const struct unwind_row *
unwind_table_row(const void *arena, const struct unwind_table *table, uint32_t index)
{
	const union unwind_cell *cell =
		unwind_arena_cell(arena, table->first_cell + index / ROWS_PER_CELL);

	return cell ? &cell->rows[index % ROWS_PER_CELL] : 0;
}

static inline const struct unwind_rule *
unwind_table_find(const void *arena, const struct unwind_table *table, uint64_t frame)
{
	const struct unwind_row *row;
	uint32_t first = 0, count = table->rows;

	for (int i = 0; i < CHUNK_BITS && count > 1; i++) {
		uint32_t half = count / 2;

		row = unwind_table_row(arena, table, first + half);
		if (!row)
			return 0;
		first += half & mask_if_at_most(row->offset, (uint16_t)frame);
		count -= half;
	}
	row = unwind_table_row(arena, table, first);

	const union unwind_cell *cell =
		row ? unwind_arena_cell(arena, table->first_cell + row->rule) : 0;

	return cell ? &cell->rule : 0;
}
