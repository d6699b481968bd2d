/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Names one slice's JIT frames, with a worker for each process. Only one works at a time, but
 * those that are blocked wait side by side. Functions that return int give 0 or -ENOMEM.
 */
#pragma once

#include "base/os/worker_call.h"
#include "user/runtime/jit/jit_report.h"

/* Processes that can be waited for at once. */
#define MAX_JIT_TASKS 16

struct jit_task {
	struct jit_request request; /* with no process if the task is free */
	struct worker_call worker_call;
};

struct jit_namer {
	struct jit_task tasks[MAX_JIT_TASKS];
	struct interner warned; /* reasons */

	/* The slice in hand. */
	struct profile *profile;
	int mapping; /* negative until a frame has a name */
	VECTOR(struct jit_frame) frames;
	size_t asked;
};

/* Replies wake @epoll. */
void jit_namer_init(struct jit_namer *namer, int epoll);
void jit_namer_deinit(struct jit_namer *namer);

/* Add a slice's frames, then begin. The profile and the processes must last until the end. */
int jit_namer_add(struct jit_namer *namer, const struct jit_frame *frame);
int jit_namer_begin(struct jit_namer *namer, struct profile *profile);

/* Fills in the locations whose names have come, and starts more workers. */
int jit_namer_poll(struct jit_namer *namer);
bool jit_namer_is_busy(const struct jit_namer *namer);

/* Drops the slice, and any work on it. */
void jit_namer_end(struct jit_namer *namer);
