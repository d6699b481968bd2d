/* SPDX-License-Identifier: BSD-2-Clause */
/* The command that a subcommand runs and profiles. Failures are reported. */
#pragma once

#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/vector.h"

/* As timeout(1) has them. */
#define EXIT_OWN_FAILURE 125
#define EXIT_CANNOT_RUN	 126
#define EXIT_NOT_FOUND	 127

struct child {
	char **argv;
	bool stdout_to_stderr;

	/* What this process started with, and the command is to start with too. */
	sigset_t signal_mask;
	struct sigaction child_action;
	struct rlimit file_limit;

	char *user, *home; /* NULL to stay who we are */
	uid_t uid;
	gid_t gid;
	VECTOR(gid_t) groups;

	pid_t pid; /* 0 unless it is running */
	bool started;
	int exit_status; /* as a shell would give it */
};

/* Of what follows "--" and of --user, either of which may be NULL. */
int child_check_usage(char **argv, const char *user);

/* Call this before changing the signal mask or the limits. @user, a name or number, may be NULL. */
int child_init(struct child *child, char **argv, const char *user);
void child_deinit(struct child *child);

/* Returns once it runs. If it cannot, returns a negative errno and sets ->exit_status. */
int child_start(struct child *child);

/* Finds the file that child_start() would run, or fails as that would. */
int child_find_program(struct child *child, char path[PATH_MAX]);

/* These two take NULL if there is no command, and the descriptor from catch_signals(). */

/* Returns whether it is time to stop: a signal has said so, or the command has ended. */
bool child_read_signals(struct child *child, int signals);

/*
 * Ends a run, which may have had an @error, and returns our exit status. It waits for the command
 * if that still runs. One more signal ends us, and leaves it alone.
 */
int child_finish(struct child *child, int signals, int error);
