/* SPDX-License-Identifier: BSD-2-Clause */
/* Has a worker copy the files that would otherwise keep a mount busy, one at a time. */
#pragma once

#include "user/process/files.h"

/* Until this is called, there is no room for copies. A finished copy wakes @epoll. */
void files_allow_copies(struct files *files, size_t max_bytes, int epoll);

/* Collects the copies of one file if they are ready, and starts to copy the next file. */
void files_poll_copies(struct files *files);

/*
 * Closes the descriptor of one file that keeps its mount busy, and returns the file's id, or 0 if
 * there is none. A file stays open until it is copied, and while its unwind tables are being built
 * from the original, which @awaits_table tells.
 */
uint32_t files_close_busy(struct files *files, bool (*awaits_table)(void *context, uint32_t id),
			  void *context);
