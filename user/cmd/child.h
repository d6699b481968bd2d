/* SPDX-License-Identifier: BSD-2-Clause */
/* The command that `record` or `trace` starts and profiles. Failures are logged. */
#pragma once

#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/vector.h"

/* The same exit statuses as in timeout(1). */
#define EXIT_OWN_FAILURE 125
#define EXIT_CANNOT_RUN	 126
#define EXIT_NOT_FOUND	 127

struct child {
	char **argv;
	bool stdout_to_stderr;
	const char *preload; /* a library to put first in LD_PRELOAD, or NULL */

	/* The settings that stacktap started with, which are restored for the command. */
	sigset_t signal_mask;
	struct sigaction child_action;
	struct rlimit file_limit;

	char *user, *home; /* NULL unless --user is given */
	uid_t uid;
	gid_t gid;
	VECTOR(gid_t) groups;

	pid_t pid; /* 0 unless it is running */
	bool started;
	int exit_status; /* as a shell would give it */
};

/* Checks the words after "--" and the value of --user. Either may be NULL. */
int child_check_usage(char **argv, const char *user);

/* Call this before changing the signal mask or the limits. @user, a name or number, may be NULL. */
int child_init(struct child *child, char **argv, const char *user);
void child_deinit(struct child *child);

/* Returns after the exec. On failure, it returns a negative errno and sets ->exit_status. */
int child_start(struct child *child);

/* Finds the file that child_start() would run, or fails as that would. */
int child_find_program(struct child *child, char path[PATH_MAX]);

/* In the next two, @child is NULL if there is no command, and @signals is from catch_signals(). */

/* Returns whether it is time to stop: a signal has said so, or the command has ended. */
bool child_read_signals(struct child *child, int signals);

/*
 * Logs @error if that has not been done, waits for the command if it is still running, and returns
 * stacktap's exit status. A stop signal during the wait ends stacktap, and leaves the command
 * running.
 */
int child_finish(struct child *child, int signals, int error);
