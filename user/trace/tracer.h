/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Counts the calls of chosen functions in some processes, a cgroup, or our descendants. It logs its
 * errors.
 */
#pragma once

#include "user/trace/result.h"

/* The kernel allocates about 200 bytes for each, up front. */
#define DEFAULT_TRACE_STACKS 100000
#define MAX_TRACE_STACKS     (1 << 24)

struct tracer_options {
	string_list patterns;
	/* Exactly one of these three is set. */
	id_list pids;
	const char *cgroup;
	const char *program; /* that a command will run; we must be its subreaper */

	bool timing;
	uint64_t max_stacks;
	string_list labels; /* KEY=VALUE */
};

struct tracer;

/* Counting has begun by the time that this returns. */
int tracer_create(const struct tracer_options *options, struct tracer **tracer);

/* Takes NULL. */
void tracer_destroy(struct tracer *tracer);

/* These have taken effect when they return. Chains are followed during a pause too. */
void tracer_pause(struct tracer *tracer, bool paused);
void tracer_set_timing(struct tracer *tracer, bool on);
int tracer_clear(struct tracer *tracer);

/* Sets the labels of the calls from now on. The tracer copies them. */
int tracer_set_labels(struct tracer *tracer, const string_list *labels);

bool tracer_is_paused(const struct tracer *tracer);
bool tracer_is_timing(const struct tracer *tracer);

/* Call tracer_receive() whenever the ring is readable, or calls may lack some of their labels. */
int tracer_ring_fd(const struct tracer *tracer);
int tracer_receive(struct tracer *tracer);

/*
 * Call tracer_wanted_file() when the writers' descriptor is readable, and at the interval below. If
 * it returns a path, someone is writing or waiting to write to that traced file. The caller must
 * then stop the tracer, since the probes would corrupt the new code.
 */
int tracer_writers_fd(const struct tracer *tracer);
const char *tracer_wanted_file(const struct tracer *tracer);

/* Lets go of traced files that are deleted or unmounted, and unused. Call it at this interval. */
#define TRACER_CHECK_INTERVAL (250 * NSEC_PER_MSEC)
void tracer_close_gone_files(struct tracer *tracer);

/* Pauses for good, and takes the probes out. */
void tracer_stop(struct tracer *tracer);

/*
 * Reads all that has been counted since the last tracer_clear(). @result needs its deinit even
 * after a failure, and before the tracer is destroyed.
 */
int tracer_read(struct tracer *tracer, struct trace_result *result);
