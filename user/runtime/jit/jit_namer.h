/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Names one slice's JIT frames, with one request to a worker pool for each process. Functions that
 * return int give 0 or -ENOMEM.
 */
#pragma once

#include "user/runtime/jit/jit_report.h"

struct jit_namer {
	struct worker_pool pool; /* a request's id is the index of its first frame */
	uint64_t last_ended;	 /* CLOCK_MONOTONIC */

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

/* Drops the slice, and any work on it. A worker that it has used is kept for the next one. */
void jit_namer_end(struct jit_namer *namer);
