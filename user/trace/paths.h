/* SPDX-License-Identifier: BSD-2-Clause */
/* The paths of the programs and cgroups that traced threads run in, which the BPF program sends. */
#pragma once

#include "base/hashmap.h"
#include "bpf/shared/records.h"
#include "bpf/shared/trace.h"
#include "user/kernel/bpf_ring.h"

/* A zeroed one is empty, and can be deinitialised. */
struct trace_paths {
	struct bpf_ring ring;
	struct hashmap records; /* an id -> the used part of its struct task_record */
	size_t limit;
};

/* At most @limit records are kept. These return 0 or a negative errno, and log nothing. */
int trace_paths_init(struct trace_paths *paths, int ring_fd, size_t limit);
int trace_paths_receive(struct trace_paths *paths);
void trace_paths_deinit(struct trace_paths *paths);

/*
 * Fills @record from @task and its paths. Returns false if the paths were dropped for lack of room.
 */
bool trace_paths_describe(const struct trace_paths *paths, const struct trace_task *task,
			  struct task_record *record);
