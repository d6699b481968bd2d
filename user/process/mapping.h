/* SPDX-License-Identifier: BSD-2-Clause */
/* A process's executable mappings, and the files behind them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vector.h"

/* The kernel puts this after the path of a file that has been deleted. */
#define DELETED " (deleted)"

/* The file or memory behind a mapping. It is reference-counted, since forks and splits share it. */
struct backing {
	unsigned int references;
	dev_t device;
	uint64_t inode;	     /* 0 if it is no file */
	uint64_t time;	     /* by kernel_clock_ns(); 0 if it was already there when we looked */
	uint64_t seen;	     /* ->time, or else when we read it from /proc */
	uint32_t file;	     /* its id in the file table, once it has been looked for */
	uint32_t failed_pid; /* the process through which it could not be opened */
	char path[];
};

struct mapping {
	uint64_t start, end, offset;
	struct backing *backing;
};

/* Sorted, without overlaps. Holds one reference for each mapping. */
typedef VECTOR(struct mapping) mapping_set;

/* Returns NULL if out of memory. */
struct backing *backing_create(const char *path, dev_t device, uint64_t inode, uint64_t time);
void backing_release(struct backing *backing);

/*
 * Call this for a MAP_SHARED mapping. Loaders make none, so if its file is deleted or a memfd, it
 * is treated as anonymous memory: a JIT writes its code there through a second mapping. Takes NULL.
 */
void backing_note_shared(struct backing *backing);

/* Whether @mapping, which starts inside @old, may hold a copy of that code. */
bool mapping_may_be_moved_code(const struct mapping *mapping, const struct mapping *old);

void mapping_set_deinit(mapping_set *set);
const struct mapping *mapping_set_find(const mapping_set *set, uint64_t address);

/* Replaces whatever overlaps @mapping, as mmap() does. These return 0 or -ENOMEM. */
int mapping_set_add(mapping_set *set, const struct mapping *mapping);
int mapping_set_remove(mapping_set *set, uint64_t start, uint64_t end);

/* Has the same result as adding each mapping of @top, but takes one pass. */
int mapping_set_overlay(mapping_set *set, const mapping_set *top);

/*
 * Adds the executable mappings in /proc/@tid/maps. Code that has been moved counts as its file's.
 * Returns 0 or a negative errno.
 */
int mapping_set_read(mapping_set *set, uint32_t tid);
