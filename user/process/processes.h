/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The code mappings of every process, as they were at the time of the sample that is being read.
 *
 * Events from perf are queued as they arrive, and applied only when the samples have caught up with
 * them. A process that has since exited or called exec is therefore still seen as it was when it
 * was sampled. A process that is older than the capture is read from /proc on first use.
 *
 * Usually perf reports only forks, execs and exits, and the BPF program lists a process's mappings
 * before each sample that needs them.
 *
 * Functions that return int give 0 or -ENOMEM.
 */
#pragma once

#include "base/parse.h"
#include "user/process/side_band.h"

/* How long a reading of /proc serves for a process whose mappings are too many to be listed. */
#define REFRESH_INTERVAL (250 * NSEC_PER_MSEC)

struct processes;

/* The table calls this to have all events up to the present passed to processes_queue(). */
typedef int poll_events_fn(void *context);

struct processes *processes_create(poll_events_fn *poll, void *context);
void processes_destroy(struct processes *processes);

/* Takes over the event's backing, even on failure. Events may come in any order. */
int processes_queue(struct processes *processes, const struct process_event *event);
uint64_t processes_latest_event(const struct processes *processes);

/* Polls, and applies the events up to @time. */
int processes_advance(struct processes *processes, uint64_t time);

/* Adds a mapping that @pid was seen to have at the table's time, and sets its backing's time. */
int processes_note(struct processes *processes, uint32_t pid, const struct mapping *mapping);

/* Takes @pid's mappings from /proc if it lives, unless this has been done since @time. */
int processes_refresh(struct processes *processes, uint32_t pid, uint32_t tid, uint64_t time);

/* A process is forgotten when its main thread ends. This brings it back, if that was lately. */
int processes_recall(struct processes *processes, uint32_t pid);

/* Sets *@mapping to the one at @address, or to NULL. It lasts until the next call of any kind. */
int processes_find(struct processes *processes, uint32_t pid, uint32_t tid, uint64_t address,
		   const struct mapping **mapping);

/* Adds all of @pid's mappings to @copy. Later events do not change the copy. */
int processes_copy(struct processes *processes, uint32_t pid, uint32_t tid, mapping_set *copy);

/* Drops @pid's mappings as wrong, so that they are read from /proc again; at most once a second. */
void processes_doubt(struct processes *processes, uint32_t pid);

/* What @pid is known to have at @address, or NULL. It reads nothing from /proc. */
const struct mapping *processes_mapping_at(const struct processes *processes, uint32_t pid,
					   uint64_t address);

/*
 * Forgets the processes that have ended without our seeing it, or that a late sample added again.
 */
void processes_sweep(struct processes *processes);

/* Appends the pids in /proc. It lists none if that cannot be read. */
int list_processes(id_list *pids);

/* Whether no process has @pid at present, not even a zombie. */
bool process_is_gone(uint32_t pid);

/* The process that forked @pid, or 0 if that happened before the capture. */
uint32_t processes_parent(const struct processes *processes, uint32_t pid);
