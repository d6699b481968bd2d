/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A forked process for work on untrusted files, which can crash, swell, or wait for ever on a
 * stalled mount. It sees our memory as it was, but none of our descriptors, and ends when we do.
 *
 * A worker that parses such a file must have a broker. It is then confined before its main runs
 * (base/os/sandbox.h), and all that it sends is untrusted.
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

	/* If it has a broker. ->orders is a socket to that, which never makes us wait. */
	pid_t broker_pid;
	int broker_pidfd, orders;

	uint64_t checked, last_worked, cpu_time; /* for worker_poll() */
};

struct worker_spec {
	/* Its result is the exit status. */
	int (*main)(void *context, int socket);
	void *context;
	int keep[4]; /* descriptors that it needs, or -1; with a broker, only that gets them */
	size_t max_memory; /* on top of what we have */
	broker_fn *broker; /* or NULL; it gets ->context too */
};

/* What all workers that have been stopped have cost. */
struct worker_usage {
	uint64_t user_time, system_time; /* ns */
	uint64_t peak_rss;		 /* bytes, of the largest */
};

/* These return 0 or a negative errno, and report nothing. */
int worker_start(struct worker *worker, const struct worker_spec *spec);

/*
 * Never waits. 0: there is something to receive. -EAGAIN: not yet. -ETIMEDOUT: it is stalled or
 * out of time. Time in which it was ready to run, or nobody asked, cannot make it look stalled.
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
 * Kills it and its broker, and waits only while they are busy exiting. Not even SIGKILL ends every
 * wait on a FUSE server, so one that is blocked is left for a later call to reap.
 */
void worker_stop(struct worker *worker);

struct worker_usage worker_usage(void);

/* In ns, of all workers so far, with those that are still running. */
uint64_t worker_cpu_time(void);
