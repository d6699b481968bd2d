/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Where a process's perf map and jitdump are. They have to be found while it lives, as its mounts
 * end with it, and are read later. Finding and holding them never waits on a file system: the
 * descriptors are O_PATH, and paths are looked up in the kernel's cache alone.
 *
 * Nothing is held that would keep a mount busy. Such a file is found by its path when it is read,
 * or else its copy is read (jit_copies.h).
 */
#pragma once

#include "base/hashmap.h"
#include "bpf/shared/records.h"
#include "user/process/hold.h"
#include "user/process/processes.h"
#include "user/runtime/jit/jit_open.h"

/* A root folder other than ours. The processes of a container share one, unless it is detached. */
struct jit_root {
	uint64_t key;
	unsigned int holders;
	int fd, tmp; /* negative under HOLD_BUSY; ->tmp also if it was not in the cache */
	enum hold hold, tmp_hold;
};

/* What holds the files of all processes. */
struct jit_holder {
	struct processes *processes;
	struct hashmap roots; /* by key */
	uint64_t own_root;    /* its key */
	size_t spare_fds;
};

struct jit_copy {
	int fd;
	uint64_t size;		/* 0 if there is no copy */
	struct file_key tried;	/* the state of the original when it was last to be copied */
	uint64_t original_size; /* at the latest look */
	uint64_t last_matched;	/* when that was last the copy's size, by kernel_clock_ns() */
};

/* One process's. A zeroed one holds nothing. */
struct jit_files {
	bool is_in_our_root, has_dump;
	struct jit_root *root;
	int dump; /* negative under HOLD_BUSY */
	enum hold dump_hold;
	struct mapping dump_mapping;

	struct jit_copy copies[JIT_SOURCES];
	uint64_t next_look, next_copy; /* by kernel_clock_ns() */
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

/* Fills in a zeroed @where, but for its author. @files still owns the descriptors. */
void jit_files_locate(const struct jit_files *files, struct jit_whereabouts *where,
		      int fds[JIT_FDS]);

/* Returns an O_PATH descriptor for the perf map of live process @pid, or else -errno. */
int jit_find_live_map(const struct jit_files *files, uint32_t pid, const struct jit_author *author);

/* The same for either of its files, but only if that file is not held. */
int jit_files_find_unheld(const struct jit_files *files, enum jit_source source, uint32_t pid,
			  const struct jit_author *author);
