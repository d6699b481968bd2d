/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Parses perf's side-band records, which report forks, execs, mappings and exits. Their layouts are
 * in perf_event_open(2), under "MMAP layout".
 */
#pragma once

#include "user/process/mapping.h"

struct process_event {
	enum {
		PROC_NONE,
		PROC_FORK,
		PROC_EXEC,
		PROC_MAP,
		PROC_EXIT,
		PROC_LOST, /* the ring overflowed */
	} kind;
	uint64_t time;
	uint32_t pid, parent;
	struct mapping mapping; /* the event holds a reference to its backing */
};

/*
 * Parses a record of an event with sample_id_all, PERF_SAMPLE_TID and _TIME. One that is of no
 * interest or malformed gives PROC_NONE. Returns 0 or -ENOMEM.
 */
int side_band_parse(const void *record, size_t size, struct process_event *event);

/*
 * Whether the record says that the clock was throttled while a task ran. The kernel also throttles
 * a CPU that has been idle for a few hundred ticks, which takes next to nothing from the profile.
 */
bool side_band_is_throttle(const void *record, size_t size);
