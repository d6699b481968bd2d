/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finishes snapshots, by running the unwinder against the tables of processes and files.
 *
 * A walk can need a worker: to build an unwind table, to probe a process, to step a runtime's
 * frames, or to copy the interpreter's stack of a thread that is asleep. The snapshot is then
 * pending until that worker has answered, and its walk goes on from where it stopped. That way no
 * file and no process can hold up the others.
 *
 * Functions that return int give 0, -ENOMEM, or an error of ->on_sample().
 */
#pragma once

#include "user/capture/unwinding/step_batches.h"
#include "user/capture/unwinding/table_builder.h"
#include "user/runtime/runtimes.h"

/* The owner fills in all but the last four. */
struct snapshot_tools {
	struct processes *processes;
	struct files *files;
	struct arena *arena;
	struct table_builder *reader;
	struct runtimes *runtimes;

	/* Called once for each snapshot, not always in their order. */
	int (*on_sample)(void *context, const struct raw_sample *sample);

	/* If set, it is told of each file on the way that the kernel has no id for. */
	void (*on_file)(void *context, uint32_t file, struct file_user user);
	void *context;
	size_t ring_size; /* if the user chose one: as much may be pending */

	pending_list pending; /* oldest first */
	size_t pending_bytes;
	step_batches batches;
	uint64_t last_located; /* the time of the last address for snapshots_locate() */
};

/*
 * Finishes @snapshot or makes it pending. Its frames so far are in @sample. Sets *@file to the id
 * of @snapshot->unknown_file, or to 0 if there is none or that is not certain.
 */
int snapshots_add(struct snapshot_tools *tools, const struct snapshot_record *snapshot,
		  const struct raw_sample *sample, uint32_t *file);

/* Sets *@file in the same way for a RECORD_FILE, and lets the runtimes look at it. */
int snapshots_examine(struct snapshot_tools *tools, const struct snapshot_record *snapshot,
		      uint32_t *file);

/* Sets *@frame to the one at @address at @time, or to 0. This is for a stack that needs no walk. */
int snapshots_locate(struct snapshot_tools *tools, const struct task_identity *task, uint64_t time,
		     uint64_t address, uint64_t *frame);

/* Goes on with those whose workers have answered. Call it regularly, and when one has. */
int snapshots_poll(struct snapshot_tools *tools);

/* If half of the room for pending ones is taken, waits up to 50 ms for the workers to catch up. */
int snapshots_make_room(struct snapshot_tools *tools);

/* Polls until none is pending, for at most @max_wait ns. Any that are left end as incomplete. */
int snapshots_flush(struct snapshot_tools *tools, uint64_t max_wait);

/* Drops the pending ones. */
void snapshots_deinit(struct snapshot_tools *tools);
