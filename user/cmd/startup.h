/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Process setup for the subcommands that sample: --ready-fd, limits and signals. Failures are
 * logged.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* The value of --ready-fd when it is not given. */
#define NO_READY_FD UINT64_MAX

/*
 * Checks the descriptor of --ready-fd, and sets *@fd to it, or to -1 for NO_READY_FD. Call it
 * before opening any file, which could otherwise get that number.
 */
int claim_ready_fd(uint64_t number, int *fd);

/* Writes the newline, closes *@fd and sets it to -1. Does nothing if it is -1 already. */
void announce_ready(int *fd);

/* Raises the soft limit on open files to the hard limit, since a capture needs many descriptors. */
void raise_file_limit(void);

/* The signals that ask us to stop. */
sigset_t stop_signals(void);

/*
 * Blocks the stop signals and SIGCHLD, and returns a signalfd for them, or a negative errno. It
 * also blocks SIGPIPE and SIGXFSZ, so that a write fails with an error instead.
 *
 * No signal could now interrupt a wait for stderr, so from here on, messages that stderr does not
 * take at once are dropped.
 */
int catch_signals(void);

/* Reads all pending signals from the signalfd. Returns whether one was a stop signal. */
bool read_stop_signal(int signals);

/*
 * Whether the user has pressed Ctrl-C again, at least a second after the first stop signal. Poll it
 * in place of read_stop_signal() during work that the user may cut short. On a terminal, it shows
 * that Ctrl-C will do so.
 */
bool stop_is_repeated(int signals);

/*
 * Call this when sampling is over, so that the closing messages wait some seconds for a reader of
 * stderr that is only slow.
 */
void wait_longer_for_stderr(void);

/*
 * Call this before a failed command exits. If its error message was dropped, it prints the message
 * again. With @may_wait it blocks until stderr takes it, unless a stop signal has come. Otherwise
 * it waits as wait_longer_for_stderr() allows.
 */
void repeat_dropped_error(bool may_wait);
