/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The store of unwind tables: a fixed block of memory that the BPF program reads too. When it is
 * full, the oldest eighth is dropped, and tables that are still needed get built again.
 *
 * A capture at a low rate needs little of it, and clearing it is a part of the start-up. So
 * the block may grow a piece at a time.
 */
#pragma once

#include "user/unwind/rows.h"

/* An eighth of this holds the largest possible table. */
#define ARENA_MIN_SIZE ((size_t)4 << 20)

/* How the other reader hears of tables. */
struct arena_reader {
	void *context;
	void (*publish)(void *context, uint64_t chunk, const struct unwind_table *table);
	void (*retract)(void *context, uint64_t chunk);
	void (*wait)(void *context); /* until no retracted table can still be in use */

	/* Tries to add the next of ARENA_PIECES. It is NULL if all are there from the start. */
	bool (*grow)(void *context);
};

struct arena;

/* @memory must outlive the arena. Returns NULL if out of memory. */
struct arena *arena_create(void *memory, size_t size, const struct arena_reader *reader);
void arena_destroy(struct arena *arena);

/* The most tables that an arena of @size bytes holds at once. */
size_t arena_max_tables(size_t size);

/* Stores @rows, which start at 0, as the table of @chunk. Returns 0 or -ENOMEM. */
int arena_add(struct arena *arena, uint64_t chunk, const struct rows *rows);

/* NULL if the frame's chunk has no table. The rule lasts until the next add. */
const struct unwind_rule *arena_find(const struct arena *arena, uint64_t frame);
