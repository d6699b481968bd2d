/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A confined worker can open nothing, so it asks its broker: a second process, forked along with
 * it, which keeps privileges and parses no file. Each kind of worker has its own kinds of request,
 * and a function that serves them. That function must take every request to come from an attacker.
 */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/stat.h>

enum {
	BROKER_FSTAT,
	BROKER_STATX,
	BROKER_FIRST_FREE_KIND,
};

/* From a pool's worker: it has finished with its request (base/os/worker_pool.c). */
#define BROKER_END_REQUEST UINT32_MAX

/* The worker sends this as its request. The broker changes it, and sends it back as the answer. */
struct broker_message {
	uint32_t kind, index;
	int result;
	union {
		char text[PATH_MAX]; /* in a request, it is sure to end */
		char data[2 * PATH_MAX];
		struct stat stat;
		struct statx statx;
	};
};

/* Returns a descriptor to hand over, a negative errno, or BROKER_DONE. */
typedef int broker_fn(void *context, struct broker_message *message);

/* Success, with no descriptor. */
#define BROKER_DONE INT_MIN

/*
 * Returns what the broker's function did, or -EPIPE. A process that has no broker, such as a test,
 * calls @serve itself. Otherwise the broker uses its own function and its own copy of the context.
 */
int broker_ask(broker_fn *serve, void *context, struct broker_message *message);

/* For a broker that hands over a descriptor and keeps it too. Returns a copy, or -errno. */
int broker_copy(int fd);

/* In a broker: the socket whose other end is the ->orders of its struct worker. */
int broker_orders(void);

/*
 * A pool's broker calls this to tell the main process something directly. It adds one notice to the
 * request's result, with a copy of @fd unless that is -1.
 */
int broker_notify(int fd);

/* These ask the broker for a file's status, for a file system that refuses the worker itself. */
int broker_fstat(int fd, struct stat *status);
int broker_statx(int fd, struct statx *status);

/* Only base/os/worker.c calls these, in a new worker and in a new broker. */
void broker_connect(int socket);
int broker_run(broker_fn *serve, void *context, int socket, int orders);
