/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Remembers a "shortage": that memory or file descriptors ran out, here or in a worker.
 *
 * Much of what stacktap reads is optional, such as a debug file or unwind data, so callers treat a
 * failure to read it as if it were absent. The capture rightly goes on, but the user must be told
 * that the profile may be poorer, and why. The lowest layers therefore call shortage_note() with
 * their errors, and log_shortage() warns about the note later.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>

/* Takes a note if @error, a negative errno, is a shortage. Returns it, and leaves errno alone. */
int shortage_note(int error);

/* Moves the note to shared memory. Call it before a fork, so that the child's notes reach us. */
int shortage_share(void);

/* Whether the mapping at @address is that shared memory, which even a confined worker keeps. */
bool shortage_is_noted_at(const void *address);

/* Returns the latest shortage that has been noted, or 0, and clears the note. */
int shortage_take(void);

/* What ran out, and what the user can do about it. Both return NULL unless @error is a shortage. */
const char *shortage_name(int error);
const char *shortage_remedy(int error);
