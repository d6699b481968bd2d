/* SPDX-License-Identifier: BSD-2-Clause */
/* A worker that sends one reply and ends. We take the reply as it comes, and never wait for it. */
#pragma once

#include "base/os/worker.h"
#include "base/vector.h"

/* Set ->epoll, which the reply then wakes, and the worker's deadline and stall timeout. */
struct worker_call {
	int epoll;
	struct worker worker;
	size_t size, size_received;
	char_vector reply; /* whole or empty once it is over, and then the owner's to free */
};

/* A failure to start comes out of worker_call_poll(), as any other does. */
void worker_call_start(struct worker_call *worker_call, const struct worker_spec *spec);
void worker_call_stop(struct worker_call *worker_call);

/* -EAGAIN while it goes on. Else it is over: 0, or an error as from worker_receive(). */
int worker_call_poll(struct worker_call *worker_call);

/* For the worker's end. Returns its exit status. */
int worker_call_reply(int socket, const char_vector *reply);
