/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps the files that have probes from harming a job.
 *
 * A probe belongs to an inode and an offset. After a `cp` over the file, it would sit at some
 * random place in the new code and run an instruction of the old code. So we hold a lease on each
 * file. The kernel then makes a writer wait, and tells us with SIGIO, which we block from then on.
 *
 * A probe also pins its file and the file system. So the probes of a file that has been deleted or
 * unmounted are removed as soon as no process uses it. No call can be missed by that.
 */
#pragma once

#include "user/process/hold.h"
#include "user/trace/uprobes.h"

struct traced_file {
	struct plan_file *file;
	enum hold hold;
	int lease;		      /* or -1 */
	uint32_t user;		      /* the process that was last seen to map it, or 0 */
	bool was_linked, was_mounted; /* at the start; a memfd is neither */
};

/* A zeroed one holds nothing. */
struct traced_files {
	VECTOR(struct traced_file) list;
	uint32_t pid; /* of the target, or 0 for a command */
	int signals;  /* polls readable when a writer may be waiting */
	bool is_listening;
};

/*
 * Call this before the probes are set. A file gets no lease if it is open for writing, or if its
 * file system or our privileges allow none. Fails, with a message, if a file has changed since it
 * was read.
 */
int traced_files_hold(struct traced_files *files, struct plan *plan, uint32_t pid);

/* The path of a file that a writer waits for, or that has no lease and has changed. Or NULL. */
const char *traced_files_find_wanted(const struct traced_files *files);

/* Removes the probes of each file that no process can run any more, and closes the file. */
void traced_files_close_gone(struct traced_files *files, struct uprobes *uprobes);

/* Removes all probes, and closes all files. */
void traced_files_close(struct traced_files *files, struct uprobes *uprobes);
