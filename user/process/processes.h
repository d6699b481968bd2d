/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What every process had mapped, as of a point in time that follows the samples.
 *
 * Events are queued as they arrive and applied only when the samples have caught up with them, so
 * a process that has already exited or called exec is still seen as it was when it was sampled.
 * One that is older than the capture is read from /proc, if and when it is asked about.
 *
 * Functions that return int give 0 or -ENOMEM.
 */
#pragma once

#include "user/process/side_band.h"

struct processes;

/* Called to have every event up to the present queued. */
typedef int poll_events_fn(void *context);

struct processes *processes_create(poll_events_fn *poll, void *context);
void processes_destroy(struct processes *processes);

/* Takes over the event's backing, even on failure. Events may come in any order. */
int processes_queue(struct processes *processes, const struct process_event *event);
uint64_t processes_latest_event(const struct processes *processes);

/* Polls, and applies the events up to @time. */
int processes_advance(struct processes *processes, uint64_t time);

/* Sets *@mapping to the one at @address, or to NULL. It lasts until the next call of any kind. */
int processes_find(struct processes *processes, uint32_t pid, uint32_t tid, uint64_t address,
		   const struct mapping **mapping);

/* Adds all of @pid's mappings to @copy, which then stays as it is while time goes on. */
int processes_copy(struct processes *processes, uint32_t pid, uint32_t tid, mapping_set *copy);

/* Says that what we have on @pid is wrong. It will be read again, at most once a second. */
void processes_doubt(struct processes *processes, uint32_t pid);

/* What @pid is known to have at @address, or NULL. It reads nothing from /proc. */
const struct mapping *processes_mapping_at(const struct processes *processes, uint32_t pid,
					   uint64_t address);

/* Forgets processes that have ended, and that a late sample or event had brought back. */
void processes_sweep(struct processes *processes);

/* Whether no process has @pid at present, not even a zombie. */
bool process_is_gone(uint32_t pid);

/* The process that forked @pid, or 0 if that was before our time. */
uint32_t processes_parent(const struct processes *processes, uint32_t pid);
