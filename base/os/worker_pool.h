/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A pool runs requests in confined workers (base/os/worker.h), and never waits for one. A request
 * is some bytes and up to three descriptors. Its result is a reply of bytes, or an error.
 *
 *	worker_pool_submit(pool, &request)
 *	whenever the epoll descriptor is readable, and every 100 ms or so while the pool is busy:
 *		while (worker_pool_take(pool, &result)) use the result, and deinit it
 *
 * One request runs at a time, so that we take no more than one CPU from the programs that we
 * profile. If its worker is blocked, say on a stalled mount, the next request gets another worker.
 *
 * A worker is kept for later requests, because starting one costs more than most requests do. But
 * what it parses may take it over, and it could then read the files of those later requests and
 * lie about them. So each request has a key, and a worker only ever gets requests with one key.
 * Give two requests one key only if whoever controls the input of either may do that to the other.
 */
#pragma once

#include "base/os/worker.h"
#include "base/vector.h"

/* This many requests can be blocked side by side. Urgent requests have some more workers. */
#define WORKER_POOL_SIZE   16
#define WORKER_POOL_URGENT 3

/* The key of a request whose worker is forked for it, and ends with it. */
#define WORKER_ALONE 0

struct worker_request {
	uint64_t id; /* the owner's name for it, which comes back in the result */
	uint64_t key;

	/*
	 * A kept worker has our memory as it was at its fork, so pointers in the data are good only
	 * if their targets never change. With WORKER_ALONE they need only be good at the start.
	 */
	void *data;
	size_t size;

	/* 0 or -1 stands for none. Only the broker gets them, perhaps under other numbers. */
	int fds[3];

	uint64_t timeout;	/* in ns, from its start */
	uint64_t stall_timeout; /* as in struct worker; 0 for the default */
	size_t max_memory;
	bool is_urgent; /* it does not wait for running requests, nor they for it */

	/*
	 * It needs only what the worker keeps from any earlier request. The broker then never hears
	 * of it, which spares most of its cost. A worker that has had none finds this cleared.
	 */
	bool skips_broker;

	/* The broker may keep a descriptor here. It is -1 at first, and is closed with ->fds. */
	int opened;
};

struct worker_result {
	uint64_t id;

	/*
	 * -ECHILD: no worker could be started. -EPIPE: it failed or crashed. -ETIMEDOUT: it was
	 * stalled or out of time. -EMSGSIZE or -ENOMEM: the reply was too large.
	 */
	int error;
	bool is_stalled;   /* it was the stall timeout that ran out */
	char_vector reply; /* untrusted; empty after an error */

	/* The number of calls to broker_notify(), even after an error, and their descriptors. */
	unsigned int notices;
	int fds[2];
};

struct worker_type {
	/*
	 * Runs in the confined worker, once for each request, and appends to @reply. It must
	 * release what it has allocated, and any file that could keep a mount busy. Anything but 0
	 * ends the worker, and gives -EPIPE.
	 */
	int (*work)(struct worker_request *request, char_vector *reply);

	/*
	 * Runs in the broker. Its context is the broker's own copy of the struct worker_request.
	 *
	 * Work that parses nothing untrusted may leave this NULL. Its worker is then not confined,
	 * gets the request's descriptors itself, and exits after its reply, so the key must be
	 * WORKER_ALONE.
	 */
	broker_fn *broker;

	size_t max_reply;      /* in bytes */
	unsigned int max_idle; /* workers that are kept without a request */
	bool keeps_priority;   /* as in struct worker_spec */
};

struct worker_slot {
	struct worker worker;
	bool is_busy, is_urgent;
	bool is_fresh;	 /* the worker has had no request yet, so any key will do */
	bool is_retired; /* the worker ends with its request */
	uint64_t key, last_used;
	size_t max_memory;

	size_t reply_size, header_received;
	struct worker_result result;
};

/* The owner sets the first three fields, and zeroes the rest. */
struct worker_pool {
	const struct worker_type *type;
	int epoll;     /* is made readable by a reply; or -1 */
	int broker_fd; /* a descriptor that every broker keeps under this number; or 0 */

	struct worker_slot slots[WORKER_POOL_SIZE + WORKER_POOL_URGENT];
	VECTOR(struct worker_request) queue;
	int start_error; /* of the last fork */
};

/* Drops all requests and stops all workers. The pool can be used again. */
void worker_pool_deinit(struct worker_pool *pool);

/* Starts a worker now, so that the first request need not wait for that. */
void worker_pool_prestart(struct worker_pool *pool, size_t max_memory);

/* Whether a request that is submitted now will start at once. */
bool worker_pool_has_room(const struct worker_pool *pool, bool is_urgent);

/*
 * Starts @request, or else queues it with a copy of its data. Its descriptors must stay open until
 * it starts. Returns 0, or -ENOMEM if it cannot be queued. Any other failure is a result.
 */
int worker_pool_submit(struct worker_pool *pool, const struct worker_request *request);

/* Does all that can be done without waiting. Returns true if a request has ended with @result. */
bool worker_pool_take(struct worker_pool *pool, struct worker_result *result);
void worker_result_deinit(struct worker_result *result);

/* Whether any request is queued or running, or has a result to be taken. */
bool worker_pool_is_busy(const struct worker_pool *pool);

/* Drops the requests with this id, and kills their workers. They give no result. */
void worker_pool_cancel(struct worker_pool *pool, uint64_t id);

/* Stops the idle workers now, and each busy one when its request ends. */
void worker_pool_retire(struct worker_pool *pool);

/*
 * Stops the idle workers that hold much memory, and those that have had no request since
 * @unused_since (CLOCK_MONOTONIC). Call it when no more requests are expected for a while.
 */
void worker_pool_trim(struct worker_pool *pool, uint64_t unused_since);

/* Returns the pool's own pidfd for the worker of request @id, or why there is no such worker. */
int worker_pool_pidfd(const struct worker_pool *pool, uint64_t id);

/* For a caller with no loop: waits a moment for the reply to a running request. */
void worker_pool_wait(const struct worker_pool *pool);

/* Runs one request in a worker of its own, and waits for it. Returns the error of its result. */
int worker_call(const struct worker_type *type, const struct worker_request *request,
		char_vector *reply);
