/* SPDX-License-Identifier: BSD-2-Clause */
/* Replaces held files that keep their mounts busy by copies in memory, one at a time. */
#pragma once

#include "user/process/files.h"

/*
 * From now on, a file that keeps a mount busy is replaced by a copy in memory, if it fits into
 * what is left of @max_bytes. A finished copy wakes @epoll.
 */
void files_allow_copies(struct files *files, size_t max_bytes, int epoll);

/* Moves the copying along. Returns the id of a file that has just been replaced, or 0. */
uint32_t files_poll_copies(struct files *files);
