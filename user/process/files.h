/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The table of the files that sampled code is in. Each file has an id, and a frame is that id and
 * an offset. A file is identified by its device, inode, size and change time, never by its path.
 * FILE_VDSO and FILE_VDSO32 always exist.
 *
 * The table holds each file, so that workers can read it after it has been deleted or its processes
 * have ended. files.c describes how it does that without getting in a job's way. A slice is one
 * period of a capture, and slices are numbered from 0.
 *
 * A file that is added again soon after its release keeps its id. An id that has been forgotten
 * behaves like a file that was never found, and is not reused until all 4 million others have been.
 */
#pragma once

#include "user/process/copier.h"
#include "user/process/file_ref.h"
#include "user/process/file_use.h"
#include "user/process/open_mapped.h"
#include "user/process/processes.h"

struct files;

/* With more than @max_open descriptors, the oldest are closed. Workers then open those by path. */
struct files *files_create(size_t max_open);
void files_destroy(struct files *files);

/*
 * Returns the id of the file that @backing maps, or -ENOMEM. Takes over the descriptors in @found.
 * If it has none, the file still gets an id and a path, but cannot be read.
 */
int files_add(struct files *files, const struct backing *backing, struct found_file found);

/* Whether the id that is cached in @backing is still good. If not, call files_add(). */
bool files_has(const struct files *files, const struct backing *backing);

/* The table's descriptor for the inode that @backing maps, or -1. */
int files_held_fd(const struct files *files, const struct backing *backing);

/* The table still owns the descriptors in @ref. They last until the next add, poll or release. */
void files_get(const struct files *files, uint32_t id, struct file_ref *ref);

/*
 * Like files_get(), for a worker that is about to read the file. If the original was closed so as
 * not to keep its mount busy, and the copy has less than @needed, this opens the original again
 * through its process.
 */
void files_get_to_read(struct files *files, uint32_t id, enum copy_extent needed,
		       struct file_ref *ref);

/* Does nothing if the file has a fingerprint already. */
void files_set_fingerprint(struct files *files, uint32_t id, uint64_t fingerprint);

/* Whether the file had @key's size and change time when it was found. */
bool files_match(const struct files *files, uint32_t id, const struct file_key *key);

/* Notes that a read of the file has stalled. After two such files, all on that device count too. */
void files_set_stalled(struct files *files, uint32_t id);

/* Treats the file as stalled because parsing it is too slow. Its device is not blamed. */
void files_give_up(struct files *files, uint32_t id);
bool files_is_stalled(const struct files *files, uint32_t id);

/*
 * Pins a file whose id is being given to the BPF program. That program then counts frames in the
 * file without telling us, so the file must stay until it is unpinned.
 */
void files_pin(struct files *files, uint32_t id, struct file_user user);
bool files_is_pinned(const struct files *files, uint32_t id);

/*
 * Call this at the end of @slice. It unpins the files that have had no samples for 30 s, and those
 * whose user is gone from @processes, or all files if that is NULL. Returns how many it unpinned.
 */
size_t files_unpin(struct files *files, int slice, const struct processes *processes);

/* Closes an unwanted file. It keeps its id and path until its release, and can be added again. */
void files_close(struct files *files, uint32_t id);
bool files_is_closed(const struct files *files, uint32_t id);

/* Notes that the file has frames in @slice. */
void files_need(struct files *files, uint32_t id, int slice);

/* Releases the files that are neither pinned nor needed after @slice. Returns how many. */
size_t files_release(struct files *files, int slice);
bool files_is_held(const struct files *files, uint32_t id);

/* How many ids have been forgotten so far. */
uint64_t files_forgotten(const struct files *files);
