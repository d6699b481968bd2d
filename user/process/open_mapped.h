/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Opens the file that a process has or had mapped, and never another file that has since taken its
 * path. Nothing here waits on a file system.
 */
#pragma once

#include "bpf/shared/records.h"
#include "user/process/mapping.h"

#define MAX_RELATIVES 4

struct mapped_file {
	struct mapping mapping;
	uint32_t tid;
	uint32_t relatives[MAX_RELATIVES]; /* ancestors to try if it has ended; 0 for none */
	const struct file_key *key;	   /* what the BPF program saw there, or NULL */
	int held;	     /* a descriptor that we have for its inode already, or 0 or -1 */
	bool may_have_grown; /* accept the same inode even if it has changed */
};

/* O_PATH descriptors, which the caller owns. */
struct found_file {
	int fd;		 /* or -EACCES if we may not open it, or -ENOENT if it is gone */
	int root;	 /* the root folder that its path starts from, or negative */
	uint32_t pid;	 /* the process through which they were opened */
	uint32_t parent; /* of the process that mapped it, or 0 */
};

struct found_file open_mapped(const struct mapped_file *file);

/*
 * A program that ends and is deleted before we have read its first sample cannot be opened. To win
 * that race, this asks the scheduler to run the calling thread soon after it wakes, as far as our
 * privileges allow. Children keep the normal priority, and a priority that the user has set stays.
 */
void raise_reader_priority(void);

/* Whether @pid still maps that file there. perf does not report munmap(), so this asks /proc. */
bool is_still_mapped(uint32_t pid, const struct mapping *mapping);

/*
 * These return an O_PATH descriptor or a negative number. open_cached() follows no symbolic links,
 * and fails unless the whole path is in the kernel's cache.
 */
int open_root(uint32_t pid);
int open_cached(int root, const char *path);

/* Overlayfs can put a layer's number in the high bits of what it reports. */
static inline bool same_inode(uint64_t a, uint64_t b)
{
	return (uint32_t)a == (uint32_t)b;
}
