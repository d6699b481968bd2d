/* SPDX-License-Identifier: BSD-2-Clause */
/* A worker that sends one reply and ends. We take the reply as it comes, and never wait for it. */
#pragma once

#include "base/os/worker.h"
#include "base/vector.h"

/* Set ->epoll, which the reply then wakes, and the worker's deadline and patience. */
struct errand {
	int epoll;
	struct worker worker;
	size_t size, size_received;
	char_vector reply; /* whole or empty once it is over, and then the owner's to free */
};

/* A failure to start comes out of errand_poll(), as any other does. */
void errand_start(struct errand *errand, const struct worker_job *job);
void errand_stop(struct errand *errand);

/* -EAGAIN while it goes on. Else it is over: 0, or an error as from worker_receive(). */
int errand_poll(struct errand *errand);

/* For the worker's end. Returns its exit status. */
int errand_reply(int socket, const char_vector *reply);
