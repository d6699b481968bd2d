/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * While `record` runs, a checkpoint saves the profile so far as PATH.partial, for each output that
 * is a profile in a regular file. A forked async task writes it, so the event loop keeps draining
 * samples. A failure to write causes one warning, and never fails the run.
 */
#pragma once

#include "user/cmd/outputs.h"
#include "user/session/async_task.h"
#include "user/session/recorder.h"

/* checkpoint_stop() and checkpoint_end() accept a zeroed struct. */
struct checkpoint {
	const output_list *outputs;
	struct recorder *recorder;
	struct loop *loop;
	struct loop_source timer;
	uint64_t last, interval, end; /* when the last one began, and when sampling is to end */

	struct subscriber *cut; /* set while the latest samples are being named */
	struct async_task async_task;
	bool has_begun;
};

/*
 * Starts taking checkpoints of the open window of @recorder. @duration is how long sampling will
 * last from now, or 0 if that is unknown. The checkpoints of an earlier run are renamed, not
 * replaced. Returns 0 or -ENOMEM.
 */
int checkpoint_start(struct checkpoint *checkpoint, const output_list *outputs, uint64_t duration,
		     struct recorder *recorder, struct loop *loop);

/* Starts no more checkpoints. Call it before recorder_finish(). */
void checkpoint_stop(struct checkpoint *checkpoint);

/* Removes the checkpoint of each output that has been written, and says where the others are. */
void checkpoint_end(struct checkpoint *checkpoint);
