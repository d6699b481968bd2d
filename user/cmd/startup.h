/* SPDX-License-Identifier: BSD-2-Clause */
/* What every subcommand that samples does to its own process. Failures are reported. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* The value of --ready-fd when it is not given. */
#define NO_READY_FD UINT64_MAX

/* Sets *@fd, to -1 for NO_READY_FD. Call it before opening anything that could take the number. */
int claim_ready_fd(uint64_t number, int *fd);

/* Writes the newline, closes *@fd and sets it to -1. Does nothing if it is -1 already. */
void announce_ready(int *fd);

/* Every file with sampled code in it is kept open if it can be. */
void raise_file_limit(void);

/* The signals that ask us to stop. */
sigset_t stop_signals(void);

/*
 * From here on, those and SIGCHLD wait in the descriptor that this returns, and a closed pipe or a
 * file size limit gives an error in place of a signal. Since we could not be stopped while waiting
 * for stderr, messages that it does not take at once are dropped.
 */
int catch_signals(void);

/* Empties that descriptor, and returns whether it held a signal to stop. */
bool read_stop_signal(int signals);

/*
 * Whether SIGINT has come well after an earlier signal to stop. Call it often, in place of
 * read_stop_signal(), during work that this is to cut short. A terminal is told of the choice.
 */
bool stop_is_repeated(int signals);

/*
 * Call this when sampling is over, so that the closing messages wait some seconds for a reader of
 * stderr that is only slow.
 */
void wait_longer_for_stderr(void);

/*
 * For the exit of a command that has failed. With @may_wait, and unless a signal has asked us to
 * stop, the error waits for as long as its reader takes. Otherwise it waits as above.
 */
void repeat_dropped_error(bool may_wait);
