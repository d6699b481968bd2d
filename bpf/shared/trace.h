/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the BPF program of `stacktap trace` and its loader tell each other. */
#pragma once

#include "bpf/shared/jump_operand.h"

/* Every thread's stack is allocated up front, and together these take 21 MB. */
#define TRACE_MAX_DEPTH	  128
#define TRACE_MAX_THREADS 4096

/* For the paths of programs and cgroups. It holds some 15,000 pairs while nobody reads it. */
#define TRACE_RING_SIZE (4 << 20)

/* Bucket N holds the calls that took from 2^N ns to twice that. The last is open-ended. */
#define TRACE_BUCKETS 48

/* Fixed before loading. */
struct trace_config {
	uint64_t started;	/* CLOCK_MONOTONIC */
	uint32_t pid_namespace; /* its inode, or 0 for the initial one */
	uint32_t ancestor;	/* its descendants are traced, if not 0 */
	uint32_t by_cgroup;	/* or the chosen cgroup is; or else the chosen processes are */
	uint32_t has_cgroup_v1;
};

/*
 * Times are by a clock that runs only while they are wanted, so a call that spans a pause needs no
 * special care. One word holds it, so that it changes at once: the low bit says that it runs, and
 * the rest is how far it is behind CLOCK_MONOTONIC, or else where it has stopped.
 */
#define TRACE_CLOCK_RUNS 1

/* The loader changes these at any time. */
struct trace_switches {
	uint64_t clock;
	uint64_t cleared_at;	 /* time before this is not booked */
	uint64_t unbroken_since; /* a call that began before this has no known length */
	uint32_t era;		 /* a new one begins at each clearing and each change of labels */
	uint32_t counting;
};

/* Why an instruction has a probe. It can have several reasons, which apply in this order. */
enum probe_role {
	PROBE_RESUME = 1,    /* whatever this function has called is over */
	PROBE_STAY = 2,	     /* a conditional LOOP or TAIL was not taken */
	PROBE_ENTRY = 4,     /* a traced function starts */
	PROBE_LOOP = 8,	     /* it jumps to its own start, which is not a call */
	PROBE_TAIL = 16,     /* a jump to the start of another, which is */
	PROBE_LEAVE = 32,    /* a jump to code whose returns have no probes */
	PROBE_INDIRECT = 64, /* a jump that may be any of those, or a switch */
	PROBE_RETURN = 128,
};

/* Counted from the probe. */
struct code_span {
	int32_t start;
	uint32_t size;
};

struct trace_probe {
	uint32_t roles;
	uint32_t function; /* for PROBE_ENTRY */

	/* For PROBE_INDIRECT. */
	struct jump_operand operand;
	struct code_span hot, cold; /* the function's own code */
};

/* A chain's id is a hash of its link. These are the roots. */
enum chain_root {
	CHAIN_TOP,
	CHAIN_TRUNCATED,
	CHAIN_LOST,
	CHAIN_ROOTS,
};

struct chain_link {
	uint64_t caller;
	uint64_t function;
};

struct trace_task {
	uint32_t pid, tid;
	char process[16], thread[16];
	uint64_t paths; /* the id of its program's and its cgroup's */
};

struct trace_key {
	struct trace_task task;
	uint64_t chain;
	uint64_t era;
};

struct trace_count {
	uint64_t calls, self_time;
};

/* One for each function. They only ever grow. */
struct function_counters {
	struct trace_count lost;
	uint64_t cut_short; /* calls that were taken to end at a jump */
	uint64_t elapsed;   /* of the calls in the buckets */
	uint64_t buckets[TRACE_BUCKETS];
};

/* A call that has not ended. */
struct trace_frame {
	uint64_t position; /* of the stack pointer on entry */
	uint64_t return_address;
	uint64_t chain;
	uint64_t start; /* 0 if the clock stood still */
	uint32_t function;
	uint32_t jump; /* PROBE_LOOP or PROBE_TAIL while one is under way */
};

struct trace_thread {
	struct trace_task task;
	uint64_t cgroup;     /* the id of the one whose path has been sent for it, or 0 */
	uint64_t booked;     /* the time up to which its calls have been given theirs */
	uint64_t forked;     /* calls from before this time are its parent's */
	uint64_t stray_loop; /* the position of a PROBE_LOOP in a call that has no frame */
	uint64_t depth;
	struct trace_frame frames[TRACE_MAX_DEPTH];
};

/* The time that @thread's innermost call has yet to be given. */
static inline uint64_t unbooked_time(const struct trace_thread *thread, uint64_t cleared_at,
				     uint64_t now)
{
	uint64_t from = thread->booked > cleared_at ? thread->booked : cleared_at;

	return now > from ? now - from : 0;
}
