/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Gets unwind tables out of profiled files, through worker processes, and never waits for one. A
 * file that is corrupt or stalled holds up only its own tables, and is then left to frame pointers.
 * The runtimes get their look at each file on the way, before its first table is used.
 */
#pragma once

#include "user/process/files.h"
#include "user/runtime/runtimes.h"
#include "user/unwind/arena.h"

struct row_reader;

/* Starts a worker now, so that the first snapshot need not wait for that. NULL on failure. */
struct row_reader *row_reader_create(struct files *files, struct runtimes *runtimes);
void row_reader_destroy(struct row_reader *reader);

/* Readable when an answer has come. To notice a stall, it takes regular polls as well. */
int row_reader_fd(const struct row_reader *reader);

/* Asks for the table that covers @frame, once. Returns false if there is no room for that. */
bool row_reader_ask(struct row_reader *reader, uint64_t frame);
bool row_reader_is_asked(const struct row_reader *reader, uint64_t frame);
bool row_reader_is_busy(const struct row_reader *reader);

/* Moves the work along, and adds finished tables to @arena. Returns how many, or -ENOMEM. */
int row_reader_poll(struct row_reader *reader, struct arena *arena);

/* Has the workers close @file: at once, or as soon as they have finished the table in hand. */
void row_reader_close(struct row_reader *reader, uint32_t file);

/* Ends the workers that may have a released file open. Their orders go to others. */
void row_reader_let_go(struct row_reader *reader);
