/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Confines a forked process before it parses a file that any user can make, on the assumption that
 * the file will take it over. It can then compute, and use the descriptors that it has or is sent.
 * Every other system call fails with EPERM, so it gets its files from a broker (base/os/broker.h).
 */
#pragma once

/* Returns NULL if processes can be confined here. Otherwise it says why no file can be parsed. */
const char *sandbox_problem(void);

/* Cannot be undone. Returns 0 or a negative errno, after which the process must end. */
int sandbox_enter(void);

/* Returns a descriptor or a negative errno. It runs in a signal handler, inside the open(). */
typedef int sandbox_open_fn(void *context, const char *path);

/* For a library that opens files by itself: @open stands in for open(), or nothing if NULL. */
void sandbox_redirect_open(sandbox_open_fn *open, void *context);
