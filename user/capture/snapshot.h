/* SPDX-License-Identifier: BSD-2-Clause */
/* Finishing a snapshot: where the unwinder meets the tables of processes and files. */
#pragma once

#include "user/capture/row_reader.h"
#include "user/process/processes.h"
#include "user/unwind/unwinder.h"

struct snapshot_tools {
	struct processes *processes;
	struct files *files;
	struct arena *arena;
	struct row_reader reader;
};

/*
 * Adds the rest of the frames to @stack. Sets *@file to the id of @snapshot->unknown_file, or to 0
 * if there is none or that is not certain. Returns 0 or -ENOMEM.
 */
int snapshot_finish(struct snapshot_tools *tools, const struct snapshot_record *snapshot,
		    struct user_stack *stack, uint32_t *file);
