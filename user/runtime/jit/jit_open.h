/* SPDX-License-Identifier: BSD-2-Clause */
/* Opens a process's own perf map and jitdump. This may block, so a broker does it. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* In the order in which they are believed. */
enum jit_source {
	JIT_DUMP,
	JIT_PERF_MAP,
	JIT_SOURCES,
};

#define NOT_ENDED UINT64_MAX

/* What a file must be like to be a process's own. The times are CLOCK_REALTIME. */
struct jit_author {
	uint32_t pid; /* as it sees it */
	uint32_t uid;
	uint64_t started, ended;
};

/* The descriptors that go with a struct jit_whereabouts. Each is negative if there is none. */
enum jit_fd {
	JIT_FD_ROOT,
	JIT_FD_MAP,  /* the copy of the map, or else the process's /tmp */
	JIT_FD_DUMP, /* the copy of the jitdump, or else the original */
	JIT_FDS,
};

struct jit_whereabouts {
	struct jit_author author;
	bool is_in_our_root, has_copy[JIT_SOURCES];
	uint64_t dump_inode;
	char dump_path[PATH_MAX]; /* empty if there is no jitdump */
};

/*
 * These return a descriptor for reading, or -ENOENT, -EINVAL if it is no regular file, -EPERM if it
 * is another user's, -ESTALE if it is another process's, -EFBIG, or another error.
 */
int jit_open_if_trusted(int path_fd, const struct jit_author *author);

/* If the original cannot be opened, this opens its copy and sets *@is_copy. */
int jit_open(const struct jit_whereabouts *where, const int fds[JIT_FDS], enum jit_source source,
	     bool *is_copy);
