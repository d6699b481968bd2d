// SPDX-License-Identifier: BSD-2-Clause
#include "user/session/async_task.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/util.h"

/* The work is our own, on data that is already in memory. This only stops a runaway. */
#define MAX_MEMORY (4096 * MIB)

struct report {
	int error;
	char answer[ASYNC_TASK_MAX_ANSWER];
};

static int run_work(void *context, int socket)
{
	const struct async_task *async_task = context;
	struct report report = {};

	dup2(async_task->log_fd, STDERR_FILENO);
	report.error = async_task->work(async_task->context, async_task->fd);
	if (async_task->answer)
		memcpy(report.answer, async_task->answer, async_task->answer_size);
	return socket_send(socket, &report, sizeof(report), -1) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int on_exited(void *context, short revents)
{
	struct async_task *async_task = context;
	struct report report;

	(void)revents;
	if (recv(async_task->worker.socket, &report, sizeof(report), MSG_DONTWAIT) !=
	    sizeof(report))
		report.error = -ECHILD;
	else if (async_task->answer)
		memcpy(async_task->answer, report.answer, async_task->answer_size);
	async_task_cancel(async_task);
	async_task->done(async_task->context, report.error);
	return 0;
}

int async_task_start(struct async_task *async_task, struct loop *loop, int fd)
{
	AUTO_CLOSE int log_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (async_task->answer_size > ASYNC_TASK_MAX_ANSWER)
		return -EINVAL;
	async_task->loop = loop;
	async_task->fd = fd;
	async_task->log_fd = log_fd;

	int err = worker_start(
		&async_task->worker,
		&(struct worker_spec){ run_work, async_task, { fd, log_fd }, MAX_MEMORY, NULL });

	if (err)
		return err;
	async_task->source = (struct loop_source){ async_task->worker.pidfd, POLLIN, LOOP_NEVER,
						   on_exited, async_task };
	err = loop_add(loop, &async_task->source);
	if (err)
		async_task_cancel(async_task);
	return err;
}

void async_task_kill(struct async_task *async_task)
{
	syscall(SYS_pidfd_send_signal, async_task->worker.pidfd, SIGKILL, NULL, 0);
}

void async_task_cancel(struct async_task *async_task)
{
	if (!async_task_is_running(async_task))
		return;
	loop_remove(async_task->loop, &async_task->source);
	worker_stop(&async_task->worker);
}
