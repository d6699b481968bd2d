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
	char answer[JOB_MAX_ANSWER];
};

static int run_work(void *context, int socket)
{
	const struct job *job = context;
	struct report report = {};

	dup2(job->log_fd, STDERR_FILENO);
	report.error = job->work(job->context, job->fd);
	if (job->answer)
		memcpy(report.answer, job->answer, job->answer_size);
	return socket_send(socket, &report, sizeof(report), -1) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int on_exited(void *context, short revents)
{
	struct job *job = context;
	struct report report;

	(void)revents;
	if (recv(job->worker.socket, &report, sizeof(report), MSG_DONTWAIT) != sizeof(report))
		report.error = -ECHILD;
	else if (job->answer)
		memcpy(job->answer, report.answer, job->answer_size);
	job_cancel(job);
	job->done(job->context, report.error);
	return 0;
}

int job_start(struct job *job, struct loop *loop, int fd)
{
	AUTO_CLOSE int log_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (job->answer_size > JOB_MAX_ANSWER)
		return -EINVAL;
	job->loop = loop;
	job->fd = fd;
	job->log_fd = log_fd;

	int err = worker_start(
		&job->worker,
		&(struct worker_job){ run_work, job, { fd, log_fd }, MAX_MEMORY, NULL });

	if (err)
		return err;
	job->source = (struct loop_source){ job->worker.pidfd, POLLIN, LOOP_NEVER, on_exited, job };
	err = loop_add(loop, &job->source);
	if (err)
		job_cancel(job);
	return err;
}

void job_kill(struct job *job)
{
	syscall(SYS_pidfd_send_signal, job->worker.pidfd, SIGKILL, NULL, 0);
}

void job_cancel(struct job *job)
{
	if (!job_is_running(job))
		return;
	loop_remove(job->loop, &job->source);
	worker_stop(&job->worker);
}
