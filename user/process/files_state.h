/* SPDX-License-Identifier: BSD-2-Clause */
/* What the table of files shares with files_unwanted.c and files_copies.c, and with nobody else. */
#pragma once

#include "base/hashmap.h"
#include "user/process/copier.h"
#include "user/process/files_unwanted.h"
#include "user/process/hold.h"

/* The root folder of some processes, other than ours. */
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
	struct hashmap by_id, by_key, by_inode; /* the latter two by a hash; the last gives ids */
	file_list held, released;		/* oldest first; the fixed ids are in neither */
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

/* The key of ->by_inode. */
uint64_t files_hash_inode(uint64_t device, uint64_t inode);

/* Id 0 is a file that was never found, and serves for all that have been forgotten. */
static inline struct file *files_find(const struct files *files, uint32_t id)
{
	return hashmap_get_pointer(&files->by_id, id) ?: hashmap_get_pointer(&files->by_id, 0);
}

/* The user's mapping of the file, as far as the side-band records tell, or NULL. */
const struct mapping *file_find_use(const struct file *file, const struct processes *processes);

static inline bool files_copies_are_crowded(const struct files *files)
{
	return files->copied > files->max_copied / 2;
}

void files_close_original(struct files *files, struct file *file);
void files_drop_copies(struct files *files, struct file *file);
