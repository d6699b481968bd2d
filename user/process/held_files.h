/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The entries of the table of files, and the descriptors that each one holds. Only files.c,
 * file_copies.c and unwanted_files.c include this.
 *
 * hold.h chooses how a descriptor is held. Where every choice would keep a mount busy (HOLD_BUSY),
 * the original is open only while a worker reads it. It is copied into memory once, as far as there
 * is room. What the copy lacks is read by opening the original again, through the user or by path.
 */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/hashmap.h"
#include "user/process/copier.h"
#include "user/process/file_use.h"
#include "user/process/hold.h"
#include "user/process/open_mapped.h"
#include "user/process/processes.h"

/* A root folder other than ours, such as a container's. The files that are under it share it. */
struct root {
	uint64_t mount, device, inode; /* as it was found */
	int fd;
	enum hold hold;
	size_t files;
};

struct file {
	struct file_key key;
	uint32_t id;
	int fd; /* of the original; under HOLD_BUSY it is open only while it is read */
	enum hold hold;
	struct root *root;
	uint32_t guest_of; /* the process whose root that is, if the file is on another mount */
	uint64_t mapped_inode, mapped_device; /* as perf reports them */
	uint64_t modified, fingerprint;
	uint32_t owner, group;
	bool stalled, blames_device;

	struct copy copy, debug_copy;
	uint64_t copy_asked; /* when, or 0; there is one try until the file is closed */
	bool wants_copy, is_of_new_process;

	bool held, pinned, is_unwanted, is_closed;
	struct file_user user;
	bool is_idle;	    /* the user has gone */
	uint64_t last_used; /* when it was last known to be mapped */
	int needed_until;   /* a slice */
	uint64_t sampled;   /* ->last_cut when it was last needed */
	char path[];
};

typedef VECTOR(struct file *) file_list;

struct files {
	struct hashmap by_id, by_key, by_inode; /* the last two are keyed by hashes */
	file_list held, released;		/* oldest first, without the fixed ids */
	uint32_t next_id;
	size_t open, max_open, next_to_close;
	uint64_t last_cut, forgotten;

	unwanted_list unwanted;
	uint64_t next_search, last_look;
	bool need_watching;

	struct worker_pool copier;
	struct file *being_copied; /* or NULL */
	bool may_want_copies, may_keep_mounts_busy;
	size_t copied, max_copied; /* in bytes */

	struct file_status own_root;
	VECTOR(struct root *) roots;
	struct hashmap stalls; /* by device */
};

/* @item must be in the list. */
#define remove_from(list, item)                                                              \
	({                                                                                   \
		size_t at_ = 0;                                                              \
		while ((list)->items[at_] != (item))                                         \
			at_++;                                                               \
		vector_move((list)->items, &(list)->count, sizeof(void *), at_, 1, NULL, 0); \
	})

/* An id that has been forgotten gives file 0, which stands for a file that was never found. */
static inline struct file *held_find(const struct files *files, uint32_t id)
{
	return hashmap_get_pointer(&files->by_id, id) ?: hashmap_get_pointer(&files->by_id, 0);
}

static inline bool copies_are_crowded(const struct files *files)
{
	return files->copied > files->max_copied / 2;
}

static inline uint64_t hash_inode(uint64_t device, uint64_t inode)
{
	return XXH3_64bits_withSeed(&inode, sizeof(inode), device) >> 1;
}

/* Takes over the descriptors. Returns whether the file is on a mount that can be unmounted. */
bool held_open(struct files *files, struct file *file, struct found_file found);

/* Opens the original again through its user. That must be alive, since a job unmounts after it. */
void held_reopen(struct files *files, struct file *file);

/* Swaps an original that keeps its mount busy for a copy, if it is small and in the page cache. */
void held_copy_if_cached(struct files *files, struct file *file, uint32_t pid);

/* Processes that are older than the capture must leave room for those that start later. */
size_t held_room_for_copies(const struct files *files, const struct file *file);

/* The last one does both of the others, lets go of the root, and makes the file wanted. */
void held_close_original(struct files *files, struct file *file);
void held_drop_copies(struct files *files, struct file *file);
void held_close(struct files *files, struct file *file);

/* Takes the file off the list of unwanted files. */
void held_set_wanted(struct files *files, struct file *file);

/* The user's mapping of the file, or NULL if the user has gone. */
const struct mapping *held_find_use(const struct file *file, const struct processes *processes);
