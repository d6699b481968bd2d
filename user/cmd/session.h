/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs a capture in the foreground until something says to stop. Failures are reported. */
#pragma once

#include "user/capture/capture.h"
#include "user/cmd/child.h"

struct session {
	struct capture *capture;
	struct child *child;		       /* or NULL */
	uint64_t delay, duration, max_samples; /* 0 for none */
	int ready_fd;			       /* or -1; closed once used */
	int signals;			       /* from session_catch_signals() */
};

/*
 * From here on, signals that ask us to stop wait in the descriptor that this returns, and a closed
 * pipe or a file size limit gives an error in place of a signal.
 */
int session_catch_signals(void);

/* Starts the child, and samples. Leaves the capture running, and perhaps the child. */
int session_run(struct session *session);

/* Waits for the child if it still runs. One more signal ends us, and leaves it alone. */
void session_wait_for_child(struct session *session);
