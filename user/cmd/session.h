/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs a capture in the foreground until something says to stop. Failures are reported. */
#pragma once

#include "user/cmd/checkpoint.h"
#include "user/cmd/child.h"
#include "user/control/control.h"

/* The caller fills in the first part, and zeroes the rest. */
struct session {
	struct child *child;	    /* or NULL */
	uint64_t delay, duration;   /* 0 for none */
	const char *control_path;   /* or NULL */
	const output_list *outputs; /* open; they get checkpoints */
	const struct output *marks; /* which each snapshot brings up to date, or NULL */
	int ready_fd;		    /* or -1; closed once used */
	int signals;		    /* from catch_signals() */

	const struct capture_result *result; /* from session_run(), until session_end() */

	struct loop loop;
	struct recorder *recorder;
	struct control *control;
	struct checkpoint checkpoint;
	uint64_t max_samples;
	uint64_t start, length; /* of the delay, and then of sampling */
	bool sampling, stopped, is_finishing;
	int error; /* of the result */
	struct loop_source signal_source, clock_source;
};

/* Starts the child, samples, and names the frames. The child may still be running afterwards. */
int session_run(struct session *session, struct capture_options *options);

/* Follows a run, whatever came of it. A `ctl stop` returns now, and fails if there is an @error. */
void session_end(struct session *session, int error);
