/* SPDX-License-Identifier: BSD-2-Clause */
/* Counts the calls of some functions in a process, or in our descendants. Failures are reported. */
#pragma once

#include "user/trace/result.h"

/* The kernel allocates about 200 bytes for each, up front. */
#define DEFAULT_TRACE_STACKS 100000
#define MAX_TRACE_STACKS     (1 << 24)

struct tracer_options {
	string_list patterns;
	uint32_t pid;	     /* or 0 for the descendants of this process, a subreaper... */
	const char *program; /* ...whose first will run this file */
	bool timing;
	uint64_t max_stacks;
	string_list labels; /* KEY=VALUE */
};

struct tracer;

/* It is counting when this returns. */
int tracer_create(const struct tracer_options *options, struct tracer **tracer);

/* Takes NULL. */
void tracer_destroy(struct tracer *tracer);

/* These have taken effect when they return. Chains are followed during a pause too. */
void tracer_pause(struct tracer *tracer, bool paused);
void tracer_set_timing(struct tracer *tracer, bool on);
int tracer_clear(struct tracer *tracer);

/* For the calls from now on. They are copied. */
int tracer_set_labels(struct tracer *tracer, const string_list *labels);

bool tracer_is_paused(const struct tracer *tracer);
bool tracer_is_timing(const struct tracer *tracer);

/* When that descriptor is readable, call the other, or calls may come to lack some labels. */
int tracer_ring_fd(const struct tracer *tracer);
int tracer_receive(struct tracer *tracer);

/*
 * When that descriptor is readable, ask the other for the path of a file with probes that someone
 * is waiting to write to. Unless that is NULL, stop: the probes would wreck the new code.
 */
int tracer_writers_fd(const struct tracer *tracer);
const char *tracer_wanted_file(const struct tracer *tracer);

/* Lets go of traced files that are deleted or unmounted, and unused. Call it at this interval. */
#define TRACER_CHECK_INTERVAL (250 * NSEC_PER_MSEC)
void tracer_close_gone_files(struct tracer *tracer);

/* Pauses for good, and takes the probes out. */
void tracer_stop(struct tracer *tracer);

/* All since the last clearing. @result needs its deinit in either case, before the tracer's end. */
int tracer_read(struct tracer *tracer, struct trace_result *result);
