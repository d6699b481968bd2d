/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Where a process's perf map and jitdump are. They have to be found while it lives, as its mounts
 * end with it, and are read later. Finding and holding them never waits on a file system: the
 * descriptors are O_PATH, and paths are looked up in the kernel's cache alone.
 */
#pragma once

#include "base/hashmap.h"
#include "bpf/shared/records.h"
#include "user/process/hold.h"
#include "user/process/processes.h"

/* A root folder other than ours. The processes of a container share one, unless it is detached. */
struct jit_root {
	uint64_t key;
	unsigned int holders;
	int fd;
	int tmp; /* negative if it was not in the cache */
	enum hold hold, tmp_hold;
};

/* What holds the files of all processes. */
struct jit_holder {
	struct processes *processes;
	struct hashmap roots; /* by key */
	uint64_t own_root;    /* its key */
	size_t spare_fds;
	bool warned;
};

/* One process's. A zeroed one holds nothing. */
struct jit_files {
	bool is_in_our_root, has_dump;
	struct jit_root *root;
	int dump;
	enum hold dump_hold;
};

void jit_holder_init(struct jit_holder *holder, struct processes *processes);

/* All files must have been released. */
void jit_holder_deinit(struct jit_holder *holder);

/* Looks for whatever @files lacks. Returns 0 or -ENOMEM. */
int jit_files_find(struct jit_holder *holder, const struct process_facts *process,
		   struct jit_files *files);
void jit_files_release(struct jit_holder *holder, struct jit_files *files);

/* For a process that has ended: whether holding them keeps space or a file system from going. */
bool jit_files_are_in_the_way(const struct jit_files *files);

/* The descriptor that jit_files_open_map() needs, or -1. */
int jit_files_folder(const struct jit_files *files);

/* What a file must be like to be a process's own. The times are CLOCK_REALTIME. */
struct jit_author {
	uint32_t pid; /* as it sees it */
	uint32_t uid;
	uint64_t started, ended;
};

/*
 * These may block, so they are for a worker. They return a descriptor for reading, or -ENOENT,
 * -EINVAL if it is no regular file, -EPERM if it is another user's, -ESTALE if it is another
 * process's, -EFBIG, or another error.
 */
int jit_files_open_map(const struct jit_files *files, const struct jit_author *author);
int jit_files_open_dump(const struct jit_files *files, const struct jit_author *author);
