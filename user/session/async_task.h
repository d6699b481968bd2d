/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Work that is too slow for the loop, or that can block, done in a forked process. It sees our
 * memory as it was at the start, so the caller may free what it reads at once. It shares stderr.
 */
#pragma once

#include <stdbool.h>

#include "base/os/worker.h"
#include "user/session/loop.h"

#define JOB_MAX_ANSWER 256

/* The owner fills in the first part, zeroes the rest, and keeps it in place while it runs. */
struct job {
	/* In the new process. @fd is job_start()'s. Returns 0 or a negative errno. */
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
int job_start(struct job *job, struct loop *loop, int fd);

/* Kills a running job. done() follows when it has ended, which a stalled mount can put off. */
void job_kill(struct job *job);

/* Kills it if it is running, and forgets it. done() is not called. */
void job_cancel(struct job *job);

static inline bool job_is_running(const struct job *job)
{
	return job->worker.pid;
}
