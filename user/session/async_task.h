/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Work that is too slow for the loop, or that can block, done in a forked process. It sees our
 * memory as it was at the start, so the caller may free what it reads at once. It shares stderr.
 */
#pragma once

#include <stdbool.h>

#include "base/os/worker.h"
#include "user/session/loop.h"

#define ASYNC_TASK_MAX_ANSWER 256

/* The owner fills in the first part, zeroes the rest, and keeps it in place while it runs. */
struct async_task {
	/* In the new process. @fd is async_task_start()'s. Returns 0 or a negative errno. */
	int (*work)(void *context, int fd);

	/* In the loop. @error is work()'s result, or -ECHILD if the process died. */
	void (*done)(void *context, int error);

	void *context;

	/* Memory whose content comes back from work(), in time for done(). May be NULL. */
	void *answer;
	size_t answer_size;

	struct loop *loop;
	struct loop_source source;
	struct worker worker;
	int fd, log_fd;
};

/* The work gets a copy of @fd, which may be -1. Returns 0 or a negative errno, unreported. */
int async_task_start(struct async_task *async_task, struct loop *loop, int fd);

/* Kills a running async task. done() follows when it has ended, which a stalled mount can put off.
 */
void async_task_kill(struct async_task *async_task);

/* Kills it if it is running, and forgets it. done() is not called. */
void async_task_cancel(struct async_task *async_task);

static inline bool async_task_is_running(const struct async_task *async_task)
{
	return async_task->worker.pid;
}
