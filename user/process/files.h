/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The files that sampled code lies in, each with an id. A file is known by device, inode, size and
 * change time, never by its path. It is held, so that it can be read after it has been deleted or
 * its processes are gone. FILE_VDSO and FILE_VDSO32 always exist.
 *
 * A file is released once the last slice with frames in it has been named. One that would be in a
 * job's way until then is closed sooner. A file that is added again soon
 * keeps its id. An id that has been forgotten stands for a file that was never found, and is not
 * given out again until all 4 million others have been.
 */
#pragma once

#include "user/process/copier.h"
#include "user/process/file_ref.h"
#include "user/process/open_mapped.h"
#include "user/process/processes.h"

struct files;

/* Past @max_open descriptors, the oldest are closed, and those files are found again by path. */
struct files *files_create(size_t max_open);
void files_destroy(struct files *files);

/*
 * Returns the id of the file that @backing maps, or -ENOMEM. Takes over the descriptors in @found.
 * If there are none, the file gets an id and a name all the same, but cannot be read.
 */
int files_add(struct files *files, const struct backing *backing, struct found_file found);

/* Whether @backing's id can be used as it is. If not, the file has to be added. */
bool files_has(const struct files *files, const struct backing *backing);

/* The descriptors in @ref stay the table's, and last until the next add or release. */
void files_get(const struct files *files, uint32_t id, struct file_ref *ref);

/*
 * The same, for a worker that is about to read the file. If the file is not held because its mount
 * would be busy, and its copy has less than @needed, this opens it again through its process. The
 * descriptors in @ref last until the next poll.
 */
void files_get_to_read(struct files *files, uint32_t id, enum copy_extent needed,
		       struct file_ref *ref);

/* Does nothing if the file has a fingerprint already. */
void files_set_fingerprint(struct files *files, uint32_t id, uint64_t fingerprint);

/* Whether it had @key's size and change time when it was found. */
bool files_match(const struct files *files, uint32_t id, const struct file_key *key);

/* Notes that reading it has stalled. After a few such files, their whole device is given up. */
void files_set_stalled(struct files *files, uint32_t id);

/* The same for a file that is too slow by its own fault, which says nothing about its device. */
void files_give_up(struct files *files, uint32_t id);
bool files_is_stalled(const struct files *files, uint32_t id);

/* A process that was seen to have a file mapped. */
struct file_user {
	uint32_t pid;
	uint64_t address;
};

/* The kernel is given the id of a pinned file, and may then use it without our hearing of that. */
void files_pin(struct files *files, uint32_t id, struct file_user user);
bool files_is_pinned(const struct files *files, uint32_t id);

/*
 * Ends @slice for the pinned files. It unpins those that have had no samples for a while, and those
 * whose user is gone from @processes, or all if that is NULL. It returns how many.
 */
size_t files_unpin(struct files *files, int slice, const struct processes *processes);

/* Closes an unwanted file. It keeps its id and path until its release, and can be added again. */
void files_close(struct files *files, uint32_t id);
bool files_is_closed(const struct files *files, uint32_t id);

/* Notes that the file has frames in @slice. */
void files_need(struct files *files, uint32_t id, int slice);

/* Lets go of the files that are not pinned, nor needed after @slice. Returns how many. */
size_t files_release(struct files *files, int slice);
bool files_is_held(const struct files *files, uint32_t id);

/* How many ids have been forgotten so far. */
uint64_t files_forgotten(const struct files *files);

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

/* Process @pid has just mapped something. If that is a file of ours, the file is in use. */
void files_note_mapping(struct files *files, uint32_t pid, const struct mapping *mapping);

/*
 * Unpins the files that no process is known to use and that are in a job's way, because they have
 * been deleted or their file system may be about to go. Returns how many have so become unwanted.
 * Call it often: it keeps its own cost down. Pinning a file again makes it wanted.
 */
size_t files_find_unwanted(struct files *files, int slice, const struct processes *processes);

/* Whether some file may become unwanted within a second, or already is. */
bool files_need_watching(const struct files *files);

struct unwanted_file {
	uint32_t id;
	uint64_t wasted; /* bytes that only we keep from being free */
	bool is_asked;	 /* for the caller: its frames have been sent to be named */
};

typedef VECTOR(struct unwanted_file) unwanted_list;

/* Oldest first. Pinning, closing or releasing a file takes it off the list. */
unwanted_list *files_unwanted(struct files *files);
