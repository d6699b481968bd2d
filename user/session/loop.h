/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The one thread's event loop. It also drains the kernel's buffers, so nothing that it runs may
 * wait: work that can, goes to an async task (async_task.h) or a thread. A zeroed loop is empty.
 */
#pragma once

#include <poll.h>
#include <stdint.h>

#include "base/vector.h"

#define LOOP_NEVER UINT64_MAX

/* Its owner keeps it in place, and may change any field at any time. */
struct loop_source {
	int fd;		   /* or -1 */
	short events;	   /* POLLIN, POLLOUT */
	uint64_t deadline; /* CLOCK_MONOTONIC, or LOOP_NEVER; it stays until it is changed */

	/* For a ready descriptor, or with @revents 0 for the deadline. All but 0 ends the turn. */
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

/* Waits until some source is due, and runs all that are. Returns 0, or what one of them did. */
int loop_turn(struct loop *loop);
