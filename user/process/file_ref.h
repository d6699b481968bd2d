/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A reference to a profiled file, for passing to a worker. The main process holds only O_PATH
 * descriptors, because those never wait on a file system. Only a worker parses the file.
 */
#pragma once

#include <limits.h>

#include "bpf/shared/records.h"

struct file_ref {
	int path_fd;	       /* O_PATH, or -1 if it has been closed */
	int root;	       /* O_PATH: the root folder of its process, or -1 for ours */
	struct file_key key;   /* from stat(); the size is 0 if the file was never found */
	uint64_t modified;     /* deleting a file moves its change time, but not this */
	uint64_t fingerprint;  /* a hash of its content, or 0 until a worker has read it */
	bool is_copy;	       /* path_fd is our own copy of it, which cannot change */
	bool prefers_path;     /* that copy has holes, so the file at ->path is tried first */
	int debug_copy;	       /* our own copy of its separate debug file, or -1 */
	uint32_t owner, group; /* of the original */
	char path[PATH_MAX];
};

struct file_status {
	struct file_key key;
	uint64_t modified, born, mount; /* born is 0 if the file system does not say */
	uint32_t mode, owner, group, links;
	bool can_compress; /* its file system can, as btrfs does */
};

/* Reads the status from the kernel's cache, without asking a server. Returns 0 or -errno. */
int file_status(int fd, struct file_status *status);

/*
 * Opens the file for reading, which may block. Returns a descriptor or a negative errno: -ESTALE if
 * the size or times show that the file has been rewritten. This reads no content, so it does not
 * check the fingerprint. file_ref_is_intact() does.
 */
int file_ref_open(const struct file_ref *ref);

/* Hashes the file's build id and its first 4 MiB. Never returns 0. */
uint64_t file_fingerprint(int fd);

/* Whether the file that was opened as @fd still has the content that it was found with. */
bool file_ref_is_intact(const struct file_ref *ref, int fd);
