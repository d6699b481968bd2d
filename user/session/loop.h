/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The main process's event loop. A zeroed loop is empty.
 *
 * The loop also drains the kernel's buffers, so its callbacks should not wait for anything that
 * another user, a file system or a network controls. Such work goes to a worker pool
 * (base/os/worker_pool.h) or an async task (async_task.h). docs/architecture.md lists the short
 * waits that remain.
 */
#pragma once

#include <poll.h>
#include <stdint.h>

#include "base/vector.h"

#define LOOP_NEVER UINT64_MAX

/* The owner keeps a source at one address while it is in a loop, and may change any field. */
struct loop_source {
	int fd;		   /* or -1 */
	short events;	   /* POLLIN, POLLOUT */
	uint64_t deadline; /* CLOCK_MONOTONIC, or LOOP_NEVER; it stays until it is changed */

	/*
	 * Runs when the descriptor is ready, or with @revents 0 when the deadline has passed. Any
	 * result but 0 ends the turn.
	 */
	int (*run)(void *context, short revents);
	void *context;
};

struct loop {
	VECTOR(struct loop_source *) sources;
	VECTOR(struct pollfd) watched;
};

void loop_deinit(struct loop *loop);

/* Both can be called from a source's run(). Removing one that is not there does nothing. */
int loop_add(struct loop *loop, struct loop_source *source);
void loop_remove(struct loop *loop, const struct loop_source *source);

/*
 * Waits until a source is due, and runs all that are. Returns 0, or the first result that is not.
 */
int loop_turn(struct loop *loop);
