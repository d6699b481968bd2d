/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A worker is a forked process for work that can crash, use too much memory, or wait for ever on a
 * stalled mount. It sees our memory as it was at the fork, has none of our descriptors but those
 * that we name, and dies when we do. A thread would not do, since one that waits on a FUSE server
 * cannot be killed, and would keep us from exiting.
 *
 * A worker that parses an untrusted file must have a broker (base/os/broker.h). It is then confined
 * before its main function runs (base/os/sandbox.h), and all that it sends is untrusted.
 *
 * Work that has a request and a reply should use base/os/worker_pool.h, which is built on this.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/clock.h"
#include "base/os/broker.h"
#include "base/os/socket.h"

/* A worker that is blocked for this long counts as stalled. A cold disk answers well within it. */
#define DEFAULT_STALL_TIMEOUT (2 * NSEC_PER_SEC)

/* A zeroed worker is not running. */
struct worker {
	pid_t pid;
	int pidfd, socket;
	uint64_t deadline;	/* CLOCK_MONOTONIC; the owner sets it before receiving */
	uint64_t stall_timeout; /* how long it may go without using CPU time; 0 for the default */

	/* These are set if it has a broker. ->orders is a non-blocking socket to the broker. */
	pid_t broker_pid;
	int broker_pidfd, orders;

	uint64_t checked, last_worked, cpu_time; /* for worker_poll() */
};

struct worker_spec {
	/* Its result is the exit status. */
	int (*main)(void *context, int socket);
	void *context;
	int keep[4]; /* descriptors that it needs, or -1; with a broker, only that gets them */
	size_t max_memory;   /* on top of what we have */
	broker_fn *broker;   /* or NULL; it gets ->context too */
	bool keeps_priority; /* of ours, which a fork may reset; for work that cannot wait */
};

/* What all workers that have been stopped have cost. */
struct worker_usage {
	uint64_t user_time, system_time; /* ns */
	uint64_t peak_rss;		 /* bytes, of the largest */
};

/* These return 0 or a negative errno, and report nothing. */
int worker_start(struct worker *worker, const struct worker_spec *spec);

/*
 * Returns 0 if there is something to receive, -EAGAIN if not yet, and -ETIMEDOUT if the worker is
 * stalled or past its deadline. It never waits. A worker counts as stalled only for the time
 * between polls in which it was neither running nor ready to run.
 */
int worker_poll(struct worker *worker);

/* How long it had been blocked when it was last polled. */
static inline uint64_t worker_blocked_for(const struct worker *worker)
{
	return worker->checked - worker->last_worked;
}

/* After -ETIMEDOUT: whether it was the stall timeout that ran out, rather than the deadline. */
static inline bool worker_is_stalled(const struct worker *worker)
{
	return worker_blocked_for(worker) > (worker->stall_timeout ?: DEFAULT_STALL_TIMEOUT);
}

/* Reads exactly @size bytes. -EPIPE: it has ended. -ETIMEDOUT: it is stalled or out of time. */
int worker_receive(struct worker *worker, void *data, size_t size);

/* The same, for data that comes with a descriptor. Sets *@fd to that, or to -1. */
int worker_receive_fd(struct worker *worker, void *data, size_t size, int *fd);

/*
 * Kills the worker and its broker, and waits while they use CPU time to exit, for up to half a
 * second each. Not even SIGKILL ends every wait on a FUSE server, so a later call reaps one that is
 * blocked.
 */
void worker_stop(struct worker *worker);

struct worker_usage worker_usage(void);

/* The CPU time of all workers so far, in ns, including those that are still running. */
uint64_t worker_cpu_time(void);
