/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The files that sampled code lies in, each with an id that is never reused. A file is known by
 * device, inode, size and change time, never by its path. It is held, so that it can be read after
 * it has been deleted or its processes are gone. FILE_VDSO and FILE_VDSO32 always exist.
 */
#pragma once

#include "user/process/file_ref.h"
#include "user/process/open_mapped.h"

struct files;

/* Past @max_open descriptors, the oldest are closed, and those files are found again by path. */
struct files *files_create(size_t max_open);
void files_destroy(struct files *files);

/*
 * Returns the id of the file that @backing maps, or -ENOMEM. Takes over the descriptors in @found.
 * If there are none, the file gets an id and a name all the same, but cannot be read.
 */
int files_add(struct files *files, const struct backing *backing, struct found_file found);

/* The descriptors in @ref stay the table's, and last until the next add. */
void files_get(const struct files *files, uint32_t id, struct file_ref *ref);

/* The first one stays. */
void files_set_fingerprint(struct files *files, uint32_t id, uint64_t fingerprint);

/* Whether it had @key's size and change time when it was found. */
bool files_match(const struct files *files, uint32_t id, const struct file_key *key);

/* Notes that reading it has stalled. After a few such files, their whole device is given up. */
void files_set_stalled(struct files *files, uint32_t id);

/* The same for a file that is too slow by its own fault, which says nothing about its device. */
void files_give_up(struct files *files, uint32_t id);
bool files_is_stalled(const struct files *files, uint32_t id);
