/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Remembers that memory or descriptors ran out, here or in a worker.
 *
 * Much of what we read is optional, so a failure to get it is taken for its absence: no debug file,
 * no unwind data, no such process. The capture then goes on, as it should, but the user must hear
 * that the result may be poorer, and why. So the lowest layers take a note, whatever their callers
 * make of the error.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>

/* Takes a note if @error, a negative errno, is a shortage. Returns it, and leaves errno alone. */
int shortage_note(int error);

/* Before a fork, so that the child's notes reach us. */
int shortage_share(void);

/* Whether that made the mapping at @address, which even a confined worker keeps. */
bool shortage_is_noted_at(const void *address);

/* The shortage that was noted last since the previous call, or 0. */
int shortage_take(void);

/* Both are NULL unless @error is a shortage. */
const char *shortage_name(int error);
const char *shortage_remedy(int error);
