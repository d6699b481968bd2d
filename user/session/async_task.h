/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An async task does work that is too slow for the event loop, or that can block, in a forked
 * process. Examples are encoding a profile and writing it to disk. The process sees our memory as
 * it was at the fork, so the caller may free what the task reads at once. It is not confined, and
 * it shares our stderr.
 */
#pragma once

#include <stdbool.h>

#include "base/os/worker_pool.h"
#include "user/session/loop.h"

#define ASYNC_TASK_MAX_ANSWER 256

/* The owner fills in the first part, zeroes the rest, and keeps it in place while it runs. */
struct async_task {
	/* Runs in the new process, with the @fd of async_task_start(). Returns 0 or -errno. */
	int (*work)(void *context, int fd);

	/* Runs on the loop. @error is the result of work(), or -ECHILD if the process died. */
	void (*done)(void *context, int error);

	void *context;

	/* Memory whose content comes back from work(), in time for done(). May be NULL. */
	void *answer;
	size_t answer_size;

	struct loop *loop;
	struct loop_source source;
	struct worker_pool pool;
};

/* The work gets a copy of @fd, which may be -1. Returns 0 or a negative errno, unreported. */
int async_task_start(struct async_task *task, struct loop *loop, int fd);

/* Kills a running task. done() follows when it has ended, which a stalled mount can delay. */
void async_task_kill(struct async_task *task);

/* Kills it if it is running, and forgets it. done() is not called. */
void async_task_cancel(struct async_task *task);

static inline bool async_task_is_running(const struct async_task *task)
{
	return worker_pool_is_busy(&task->pool);
}
