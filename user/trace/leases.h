/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps writers away from the files that have probes. A probe belongs to an inode and an offset, so
 * after a `cp` over the file it would sit anywhere in the new code, and run an instruction of the
 * old. A lease makes the writer wait, and tells us with SIGIO, which stays blocked from here on.
 */
#pragma once

#include "user/trace/plan.h"

/* A zeroed one holds none. */
struct leases {
	VECTOR(int) fds; /* for each of the plan's files; -1 without a lease */
	int signals;	 /* polls readable when a writer may be waiting */
	bool is_listening;
};

/*
 * Before the probes are set. A file goes without if it is open for writing, or if its file system
 * or our privileges allow none. Fails, and reports it, if one has changed since it was read.
 */
int leases_take(struct leases *leases, const struct plan *plan);

/* The index of a file that a writer is waiting for, or -1. */
int leases_find_wanted(const struct leases *leases);

/* Once the probes are gone. */
void leases_release(struct leases *leases);
