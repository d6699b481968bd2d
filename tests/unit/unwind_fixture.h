/* SPDX-License-Identifier: BSD-2-Clause */
/* An arena with no kernel behind it, and files to fill it from. */
#pragma once

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>

#include "tests/unit/unit.h"
#include "user/unwind/arena.h"

struct test_arena {
	struct arena *arena;
	void *memory;
	size_t published, retracted_unwaited;
};

static void count_published(void *context, uint64_t chunk, const struct unwind_table *table)
{
	struct test_arena *test = context;

	(void)chunk;
	assert_true(table->rows > 0);

	/* Nothing may be written over a table that the kernel could still be reading. */
	assert_int_equal(test->retracted_unwaited, 0);
	test->published++;
}

static void count_retracted(void *context, uint64_t chunk)
{
	struct test_arena *test = context;

	(void)chunk;
	test->published--;
	test->retracted_unwaited++;
}

static void count_wait(void *context)
{
	((struct test_arena *)context)->retracted_unwaited = 0;
}

static inline void test_arena_init(struct test_arena *test)
{
	*test = (struct test_arena){ .memory = malloc(ARENA_MIN_SIZE) };
	test->arena = arena_create(
		test->memory, ARENA_MIN_SIZE,
		&(struct arena_reader){ test, count_published, count_retracted, count_wait, NULL });
	require(test->memory && test->arena);
}

static inline void test_arena_deinit(struct test_arena *test)
{
	arena_destroy(test->arena);
	free(test->memory);
}

static inline const char *libc_path(void)
{
	struct link_map *map;

	require(!dlinfo(dlopen(LIBC_SO, RTLD_LAZY), RTLD_DI_LINKMAP, &map));
	return map->l_name;
}
