/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The files that sampled code lies in, each with an id that is never reused. A file is known by
 * device, inode, size and change time, never by its path. It is held open, so that it can be read
 * after it has been deleted or its processes are gone. FILE_VDSO and FILE_VDSO32 always exist.
 */
#pragma once

#include "bpf/records.h"
#include "user/process/mapping.h"

struct files;

/* Past @max_open descriptors, the oldest are closed, and opened again by path when needed. */
struct files *files_create(size_t max_open);
void files_destroy(struct files *files);

/*
 * Returns the id of the file that @backing maps, or -ENOMEM. Takes over @fd. If that is negative,
 * the file gets an id and a name all the same, but cannot be read.
 */
int files_add(struct files *files, const struct backing *backing, int fd);

/* A descriptor that lasts until the next call, or a negative errno: -ESTALE if it was rewritten. */
int files_fd(struct files *files, uint32_t id);

const char *files_path(const struct files *files, uint32_t id);

/* Whether it had @key's size and change time when it was opened. */
bool files_match(const struct files *files, uint32_t id, const struct file_key *key);
