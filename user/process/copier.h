/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Copies an ELF file into memory, so that it can be read after its mount has gone. If the file has
 * a separate debug file on the same file system, that is copied too.
 *
 * A file that is too large is copied in part. The copy then has the original's size and offsets,
 * with holes for the sections that were left out. A confined worker chooses the sections, and its
 * broker copies them.
 */
#pragma once

#include "base/os/worker_pool.h"
#include "user/process/file_ref.h"

/* Each of these includes the ones before it. */
enum copy_extent {
	COPY_NONE,
	COPY_SYMBOLS, /* and unwind data */
	COPY_CODE,    /* and data, which leaves out only DWARF */
	COPY_WHOLE,
};

struct copy {
	int fd; /* a memfd, unless the extent is COPY_NONE */
	enum copy_extent extent;
	uint64_t bytes;
};

struct copy_request {
	struct file_ref file;
	bool is_debug_file_only;
	uint64_t room; /* in bytes, for both copies */
};

/* The type of the pool that the next two functions take. It copies one file at a time. */
extern const struct worker_type copier_type;

void copier_start(struct worker_pool *pool, struct copy_request *request);

/* Returns false while the copying goes on. Otherwise it sets the copies that could be made. */
bool copier_take(struct worker_pool *pool, struct copy *file, struct copy *debug);

/* Copies a range of @source to the same place in @copy. It can block. Returns 0 or -errno. */
int copy_range(int source, int copy, off_t start, off_t end);
