// SPDX-License-Identifier: BSD-2-Clause
#include "user/unwind/arena.h"

#include <errno.h>

#include "base/interner.h"
#include "base/util.h"
#include "bpf/shared/unwind_search.h"

#define PARTS 8

/* Compiled code needs a few hundred in a chunk. Any past this become RULE_UNSUPPORTED. */
#define MAX_RULES 4096

/* The number of tables is limited as if each were this large. */
#define TYPICAL_TABLE_SIZE (2 * KIB)

_Static_assert(sizeof(struct unwind_rule) == sizeof(union unwind_cell), "a rule fills a cell");
_Static_assert(CHUNK_SIZE * sizeof(struct unwind_row) +
			       (MAX_RULES + 1) * sizeof(union unwind_cell) <=
		       ARENA_MIN_SIZE / PARTS,
	       "any table fits in a part");

struct arena {
	union unwind_cell *cells;
	size_t cells_per_part, tables_per_part;
	struct arena_reader reader;
	struct hashmap tables; /* chunk -> first cell and rows */
	VECTOR(uint64_t) chunks[PARTS];
	size_t parts;	   /* those that are there */
	size_t part, used; /* the part being filled, and its cells in use */
};

static inline const union unwind_cell *unwind_arena_cell(const void *arena, uint32_t index)
{
	return (const union unwind_cell *)arena + index;
}

size_t arena_max_tables(size_t size)
{
	return size / TYPICAL_TABLE_SIZE;
}

struct arena *arena_create(void *memory, size_t size, const struct arena_reader *reader)
{
	struct arena *arena = malloc(sizeof(*arena));

	if (!arena)
		return NULL;
	*arena = (struct arena){
		.cells = memory,
		.cells_per_part = size / sizeof(union unwind_cell) / PARTS,
		.tables_per_part = arena_max_tables(size) / PARTS,
		.reader = *reader,
		.parts = reader->grow ? PARTS / ARENA_PIECES : PARTS,
	};
	return arena;
}

void arena_destroy(struct arena *arena)
{
	if (!arena)
		return;
	hashmap_deinit(&arena->tables);
	for (size_t i = 0; i < PARTS; i++)
		vector_deinit(&arena->chunks[i]);
	free(arena);
}

static void make_room(struct arena *arena, size_t cells)
{
	if (arena->used + cells <= arena->cells_per_part &&
	    arena->chunks[arena->part].count < arena->tables_per_part)
		return;
	if (arena->part + 1 == arena->parts && arena->parts < PARTS &&
	    arena->reader.grow(arena->reader.context))
		arena->parts += PARTS / ARENA_PIECES;
	arena->part = (arena->part + 1) % arena->parts;
	arena->used = 0;
	vector_for_each(chunk, &arena->chunks[arena->part]) {
		hashmap_remove(&arena->tables, *chunk);
		arena->reader.retract(arena->reader.context, *chunk);
	}
	arena->chunks[arena->part].count = 0;
	arena->reader.wait(arena->reader.context);
}

static int intern_rule(struct interner *rules, const struct unwind_rule *rule)
{
	static const struct unwind_rule unsupported = { .kind = RULE_UNSUPPORTED };

	if (interner_count(rules) >= MAX_RULES && interner_find(rules, rule, sizeof(*rule)) < 0)
		rule = &unsupported;
	return interner_add(rules, rule, sizeof(*rule));
}

int arena_add(struct arena *arena, uint64_t chunk, const struct rows *rows)
{
	CLEANUP(interner_deinit) struct interner rules = {};
	size_t row_cells = howmany(rows->list.count, ROWS_PER_CELL);

	make_room(arena, row_cells + MIN(rows->list.count, MAX_RULES + 1));

	struct unwind_table table = { arena->part * arena->cells_per_part + arena->used,
				      rows->list.count };
	union unwind_cell *cells = arena->cells + table.first_cell;

	for (size_t i = 0; i < rows->list.count; i++) {
		int rule = intern_rule(&rules, &rows->list.items[i].rule);

		if (rule < 0)
			return rule;
		cells[i / ROWS_PER_CELL].rows[i % ROWS_PER_CELL] =
			(struct unwind_row){ rows->list.items[i].address, row_cells + rule };
	}
	for (size_t i = 0; i < interner_count(&rules); i++)
		memcpy(&cells[row_cells + i], interner_data(&rules, i), sizeof(*cells));

	if (vector_push(&arena->chunks[arena->part], chunk) ||
	    hashmap_put(&arena->tables, chunk, (uint64_t)table.first_cell << 32 | table.rows))
		return -ENOMEM;
	arena->used += row_cells + interner_count(&rules);
	arena->reader.publish(arena->reader.context, chunk, &table);
	return 0;
}

const struct unwind_rule *arena_find(const struct arena *arena, uint64_t frame)
{
	const struct hashmap_entry *entry =
		hashmap_find(&arena->tables, frame_chunk(frame)) ?:
			hashmap_find(&arena->tables, frame_any_chunk(frame));

	if (!entry)
		return NULL;
	return unwind_table_find(
		arena->cells, &(struct unwind_table){ entry->number >> 32, entry->number }, frame);
}
