// SPDX-License-Identifier: BSD-2-Clause
#include "user/session/async_task.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/util.h"

/* The work is our own, on data that is already in memory. This only stops a runaway. */
#define MAX_MEMORY (4096 * MIB)

/* The owner decides when a task has taken too long. */
#define NO_TIMEOUT (UINT64_MAX / 2)

/* The reply is the result of work(), and then the answer. */
static int run_work(struct worker_request *request, char_vector *reply)
{
	const struct async_task *task = request->data;

	dup2(request->fds[1], STDERR_FILENO);

	int error = task->work(task->context, request->fds[0]);

	return vector_assign(reply, (char *)&error, sizeof(error)) ?:
		       vector_splice(reply, sizeof(error), 0, task->answer, task->answer_size);
}

static const struct worker_type type = { run_work,
					 .max_reply = sizeof(int) + ASYNC_TASK_MAX_ANSWER };

/* This waits for the exit and not for the reply, since freeing a large process takes a while. */
static int on_exited(void *context, short revents)
{
	struct async_task *task = context;
	CLEANUP(worker_result_deinit) struct worker_result result = { .fds = { -1, -1 } };
	int error = -ECHILD;

	(void)revents;
	if (worker_pool_take(&task->pool, &result) && result.reply.count) {
		memcpy(&error, result.reply.items, sizeof(error));
		if (task->answer)
			memcpy(task->answer, result.reply.items + sizeof(error), task->answer_size);
	}
	loop_remove(task->loop, &task->source);
	worker_pool_deinit(&task->pool);
	task->done(task->context, error);
	return 0;
}

int async_task_start(struct async_task *task, struct loop *loop, int fd)
{
	AUTO_CLOSE int log_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	struct worker_request request = { .key = WORKER_ALONE,
					  .data = task,
					  .fds = { fd, log_fd },
					  .timeout = NO_TIMEOUT,
					  .stall_timeout = NO_TIMEOUT,
					  .max_memory = MAX_MEMORY };

	if (task->answer_size > ASYNC_TASK_MAX_ANSWER)
		return -EINVAL;
	task->loop = loop;
	task->pool = (struct worker_pool){ .type = &type, .epoll = -1 };

	int pidfd = worker_pool_submit(&task->pool, &request) ?: worker_pool_pidfd(&task->pool, 0);

	task->source = (struct loop_source){ pidfd, POLLIN, LOOP_NEVER, on_exited, task };

	int err = pidfd < 0 ? pidfd : loop_add(loop, &task->source);

	if (err)
		async_task_cancel(task);
	return err;
}

void async_task_kill(struct async_task *task)
{
	syscall(SYS_pidfd_send_signal, worker_pool_pidfd(&task->pool, 0), SIGKILL, NULL, 0);
}

void async_task_cancel(struct async_task *task)
{
	if (!async_task_is_running(task))
		return;
	loop_remove(task->loop, &task->source);
	worker_pool_deinit(&task->pool);
}
