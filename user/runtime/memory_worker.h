/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The worker that reads a process's memory for a runtime, and the messages to and from it. A
 * request's first descriptor is /proc/PID/mem. A probe also has the runtime's file, as O_PATH.
 */
#pragma once

#include "base/os/worker_pool.h"
#include "base/util.h"
#include "user/runtime/registry.h"

enum memory_request_kind {
	MEMORY_PROBE, /* carries a struct probe_request; the reply is a struct probe_reply */
	MEMORY_STEP,  /* carries padded snapshots; the reply has a struct step_reply for each */
	MEMORY_NAME, /* carries frames; for each, the reply has a byte and so many packed sources */
};

/* What count_frees() has last returned for a process, and a time by which it had that value. */
struct free_count {
	uint64_t value, since;
};

/* What the kind carries follows this. Every reply begins with a word from count_frees(). */
struct memory_request {
	uint32_t kind, runtime;
	struct free_count frees;
	struct runtime_facts facts;
};

/* Where the runtime's file has code mapped. */
struct probe_request {
	uint64_t start, end, offset;
};

struct probe_reply {
	uint64_t verdict;
	struct runtime_facts facts;
};

/*
 * The worker steps until the stack ends, is full, or comes to code that is not the runtime's. The
 * words of the frames follow this, and the number of words in both comes before it.
 */
struct step_reply {
	struct unwind_state state;
	uint64_t status;
};

/* So that a reply stays small, and no process holds up the others for long. */
#define MAX_FRAMES_PER_REQUEST	  64
#define MAX_SNAPSHOTS_PER_REQUEST 32

static inline size_t padded_snapshot_size(const struct snapshot_record *snapshot)
{
	return roundup(sizeof(*snapshot) + snapshot->size, sizeof(uint64_t));
}

extern const struct worker_type memory_worker;
