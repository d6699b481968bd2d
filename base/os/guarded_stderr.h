/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps a reader of stderr that has stopped reading from stopping us too. That can be a full pipe,
 * the journal's socket, or a terminal after Ctrl-S. Processes that we fork inherit the guard.
 */
#pragma once

#include <stdint.h>

/*
 * Replaces the stream stderr with one that drops what descriptor 2 does not take at once. A write
 * that is dropped fails. A second call changes nothing. Returns 0 or -ENOMEM.
 */
int guarded_stderr_install(void);

/* Lets writes wait for this many ns. Once one has timed out, later ones do not wait again. */
void guarded_stderr_set_stall_timeout(uint64_t stall_timeout);

/* The lines that we, and the processes that we forked, have dropped. */
uint64_t guarded_stderr_dropped(void);
