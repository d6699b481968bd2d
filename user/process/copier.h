/* SPDX-License-Identifier: BSD-2-Clause */
/* Copies one file at a time into memory, in a worker that parses nothing. */
#pragma once

#include "base/os/worker.h"
#include "user/process/file_ref.h"

/* The owner sets ->epoll, which a finished copy wakes, and zeroes the rest. */
struct copier {
	int epoll;
	struct worker worker;
};

/* A failure comes out of copier_poll(). */
void copier_start(struct copier *copier, struct file_ref *file);
void copier_stop(struct copier *copier);

/* Returns a memfd, -EAGAIN while it goes on, or another error. */
int copier_poll(struct copier *copier);
