/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A file that we hold without having opened it, so that holding it, and letting go, can never wait
 * on its file system. Only a worker process opens and reads it.
 */
#pragma once

#include <limits.h>

#include "bpf/shared/records.h"

struct file_ref {
	int path_fd;	       /* O_PATH, or -1 if it has had to be closed */
	int root;	       /* O_PATH: the root folder of its process, or -1 for ours */
	struct file_key key;   /* from stat(); the size is 0 if the file was never found */
	uint64_t modified;     /* deleting a file moves its change time, but not this */
	uint64_t fingerprint;  /* of its content, or 0 until a worker has read it */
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

/* From what the kernel has cached, without asking a server. Returns 0 or a negative errno. */
int file_status(int fd, struct file_status *status);

/*
 * May block, but reads nothing. Returns a descriptor or a negative errno: -ESTALE if the file's
 * size or times show that it has been rewritten. Only file_ref_is_intact() checks a fingerprint.
 */
int file_ref_open(const struct file_ref *ref);

/* Reads the file. Never returns 0. */
uint64_t file_fingerprint(int fd);

/* Whether the file that was opened as @fd still has the content that it was found with. */
bool file_ref_is_intact(const struct file_ref *ref, int fd);
