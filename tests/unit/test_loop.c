// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>

#include "tests/unit/unit.h"
#include "user/session/async_task.h"

#define ACTORS 8

struct actor {
	struct loop_source source;
	bool is_in_loop;
	int runs;
};

static struct loop loop;
static struct actor actors[ACTORS];

static void toggle(struct actor *actor)
{
	if (actor->is_in_loop)
		loop_remove(&loop, &actor->source);
	else
		require(!loop_add(&loop, &actor->source));
	actor->is_in_loop = !actor->is_in_loop;
}

/* The first two stay: one is always due, and the other never. */
static int meddle(void *context, short revents)
{
	struct actor *actor = context;

	assert_true(actor->is_in_loop && !revents);
	actor->runs++;
	toggle(&actors[2 + random_below(ACTORS - 2)]);
	return 0;
}

TEST(sources_can_add_and_remove_each_other)
{
	for (struct actor *actor = actors; actor < actors + ACTORS; actor++) {
		actor->source = (struct loop_source){ -1, 0, 0, meddle, actor };
		toggle(actor);
	}
	actors[1].source.deadline = LOOP_NEVER;
	for (int turn = 0; turn < 10000; turn++)
		require(!loop_turn(&loop));

	assert_int_equal(actors[0].runs, 10000);
	assert_int_equal(actors[1].runs, 0);
	for (int i = 2; i < ACTORS; i++)
		assert_in_range(actors[i].runs, 1000, 9000);
	assert_in_range(loop.sources.count, 2, 2 * ACTORS);
	loop_deinit(&loop);
}

struct worker_call {
	int input, answer;
	int error; /* 1 until it is done */
};

static int double_it(void *context, int fd)
{
	struct worker_call *worker_call = context;

	(void)fd;
	worker_call->answer = 2 * worker_call->input;
	return -ENOSPC;
}

static int hang(void *context, int fd)
{
	(void)context, (void)fd;
	return pause();
}

static void note(void *context, int error)
{
	((struct worker_call *)context)->error = error;
}

static void wait_for(const struct worker_call *worker_call)
{
	while (worker_call->error > 0)
		require(!loop_turn(&loop));
}

TEST(a_async_task_sees_the_past_and_one_that_hangs_holds_up_no_other)
{
	struct worker_call quick = { .input = 21, .error = 1 }, stuck = { .error = 1 };
	struct async_task hanging = { .work = hang, .done = note, .context = &stuck };
	struct async_task doubling = { .work = double_it,
				       .done = note,
				       .context = &quick,
				       .answer = &quick.answer,
				       .answer_size = sizeof(quick.answer) };

	require(!async_task_start(&hanging, &loop, -1) && !async_task_start(&doubling, &loop, -1));
	quick.input = 0;
	wait_for(&quick);
	assert_int_equal(quick.answer, 42);
	assert_int_equal(quick.error, -ENOSPC);
	assert_true(async_task_is_running(&hanging) && !async_task_is_running(&doubling));

	async_task_kill(&hanging);
	wait_for(&stuck);
	assert_int_equal(stuck.error, -ECHILD);
	loop_deinit(&loop);
}

RUN_TESTS(T(sources_can_add_and_remove_each_other),
	  T(a_async_task_sees_the_past_and_one_that_hangs_holds_up_no_other))
