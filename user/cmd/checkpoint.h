/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * While `record` runs, keeps the profile so far in PATH.partial, beside each output that is a
 * profile in a file. A forked async task writes it, so the loop goes on draining. A checkpoint that
 * cannot be written gets one warning, and never fails the run.
 */
#pragma once

#include "user/cmd/outputs.h"
#include "user/session/async_task.h"
#include "user/session/recorder.h"

/* A zeroed one can be stopped and ended. */
struct checkpoint {
	const output_list *outputs;
	struct recorder *recorder;
	struct loop *loop;
	struct loop_source timer;
	uint64_t last, interval, end; /* when the last one began, and when sampling is to end */

	struct subscriber *cut; /* while the latest samples wait for their names */
	struct async_task async_task;
	bool has_begun;
};

/*
 * For the open window of @recorder, which samples from now on for @duration, or 0 if that is not
 * known. It moves aside the checkpoints that an earlier run has left. Returns 0 or -ENOMEM.
 */
int checkpoint_start(struct checkpoint *checkpoint, const output_list *outputs, uint64_t duration,
		     struct recorder *recorder, struct loop *loop);

/* Begins no further one. Call it before recorder_finish(). */
void checkpoint_stop(struct checkpoint *checkpoint);

/* Removes the checkpoint of each output that has been written, and says where the others are. */
void checkpoint_end(struct checkpoint *checkpoint);
