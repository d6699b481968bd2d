/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps the table of files from holding a mount busy. A file that cannot be bound (see hold.h) is
 * open only while it is read. It is copied into memory once, as far as there is room, and whatever
 * the copy lacks is read by finding the original again.
 */
#pragma once

#include "user/process/files.h"

/* Until this is called, there is no room for copies. A finished copy wakes @epoll. */
void files_allow_copies(struct files *files, size_t max_bytes, int epoll);

/* Takes in the copies of one file if they are ready, and starts on the next file. */
void files_poll_copies(struct files *files);

/*
 * Closes the descriptor of one file that keeps its mount busy, and returns the file's id, or 0 if
 * there is none. A file stays open until it is copied, and while its unwind tables are being built
 * from the original, which @awaits_table tells.
 */
uint32_t files_close_busy(struct files *files, bool (*awaits_table)(void *context, uint32_t id),
			  void *context);
