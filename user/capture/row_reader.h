/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Gets unwind rows out of profiled files, through a worker process. A file that is corrupt or
 * stalled therefore holds the capture up only briefly, and is then left to frame pointers.
 */
#pragma once

#include "base/worker.h"
#include "user/process/files.h"
#include "user/unwind/rows.h"

struct row_reader {
	struct files *files;
	struct worker worker;
};

/* Starts the worker now, so that the first snapshot need not wait for that. */
void row_reader_init(struct row_reader *reader, struct files *files);
void row_reader_deinit(struct row_reader *reader);

/* As describe_chunk(), for the chunk at @offset in @file. Returns 0 or -ENOMEM. */
int row_reader_describe(struct row_reader *reader, uint32_t file, uint64_t offset,
			struct rows *rows);
