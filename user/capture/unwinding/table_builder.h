/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Gets unwind tables out of profiled files, through worker processes, and never waits for one. A
 * file that is corrupt or stalled holds up only its own tables, and is then left to frame pointers.
 * The runtimes get their look at each file on the way, before its first table is used.
 */
#pragma once

#include "user/capture/unwinding/table_worker.h"
#include "user/process/files.h"
#include "user/unwind/arena.h"

struct table_builder;

/* Gets what a worker has found in a file, which is untrusted. Returns 0 or -ENOMEM. */
typedef int file_probed_fn(void *context, uint32_t file, const char *path,
			   const struct file_probes *probes);

/* Starts a worker now, so that the first snapshot need not wait for that. NULL on failure. */
struct table_builder *table_builder_create(struct files *files, file_probed_fn *on_probed,
					   void *context);
void table_builder_destroy(struct table_builder *builder);

/* Readable when an answer has come. To notice a stall, it takes regular polls as well. */
int table_builder_fd(const struct table_builder *builder);

/* Asks for the table that covers @frame, once. Returns false if there is no room for that. */
bool table_builder_ask(struct table_builder *builder, uint64_t frame);
bool table_builder_is_asked(const struct table_builder *builder, uint64_t frame);
bool table_builder_is_busy(const struct table_builder *builder);

/* Moves the work along, and adds finished tables to @arena. Returns how many, or -ENOMEM. */
int table_builder_poll(struct table_builder *builder, struct arena *arena);

/* Has the workers close @file: at once, or as soon as they have finished the table in hand. */
void table_builder_close(struct table_builder *builder, uint32_t file);

/* The same for every file that has been released. */
void table_builder_close_released(struct table_builder *builder);
