/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The worker that reads a process's memory for a runtime, and the messages to and from it. A
 * request's first descriptor is /proc/PID/mem. The second is an O_PATH one: for a probe, of the
 * runtime's file, and for names that may need side files, of the process's root.
 */
#pragma once

#include "base/os/worker_pool.h"
#include "base/util.h"
#include "user/runtime/registry.h"

enum memory_request_kind {
	MEMORY_PROBE, /* carries a struct probe_request; the reply is a struct probe_reply */
	MEMORY_STEP,  /* carries padded snapshots; the reply has a struct step_reply for each */
	MEMORY_NAME, /* carries frames; for each, the reply has a byte and so many packed sources */
	MEMORY_INTERPRETED, /* carries sleepers; the reply has a struct interpreted_copy for each */
};

/* What count_frees() has last returned for a process, and a time by which it had that value. */
struct free_count {
	uint64_t value, since;
};

/* What the kind carries follows this. Every reply begins with a word from count_frees(). */
struct memory_request {
	uint32_t kind, runtime;
	uint64_t uid; /* of the process */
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
	uint32_t status;
	uint32_t has_moved; /* past a hidden frame, which has no words */
};

/*
 * A thread that was asleep at its snapshot. Its interpreter's stack is the one of that moment if
 * its native stack still has the same hash. In the reply, the number of words comes before each
 * copy, and is 0 if the thread has run on.
 */
struct sleeper {
	struct interpreter_place place;
	uint64_t address, size, hash;
};

/* For a walk that has come to its end. */
struct sleeper sleeper_of(const struct snapshot_record *snapshot, uint64_t loop);

/* So that a reply stays small, and no process holds up the others for long. */
#define MAX_FRAMES_PER_REQUEST	  64
#define MAX_SNAPSHOTS_PER_REQUEST 32

static inline size_t padded_snapshot_size(const struct snapshot_record *snapshot)
{
	return roundup(sizeof(*snapshot) + snapshot->size, sizeof(uint64_t));
}

/*
 * For a stepper's name(). Opens @path in the process's root, if it has the stepper's ending and the
 * process's user may read it. Returns a descriptor or a negative errno.
 */
int memory_worker_open(const char *path);

extern const struct worker_type memory_worker;
