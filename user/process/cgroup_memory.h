/* SPDX-License-Identifier: BSD-2-Clause */
/* The memory cgroup that limits a process, in the v1 or v2 hierarchy. Errors are not printed. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct cgroup_memory {
	uint64_t limit; /* bytes, or 0 if there is none */
	bool is_v1;
	char folder[PATH_MAX]; /* of the cgroup with that limit, which may be an ancestor */
};

/*
 * Finds the lowest limit, among memory.max and memory.high or their v1 counterpart. @proc is the
 * process's folder in /proc.
 */
void cgroup_memory_find(struct cgroup_memory *memory, const char *proc);

/* The cgroup's anonymous and shared memory, which the kernel cannot simply drop. 0 if unknown. */
uint64_t cgroup_memory_used(const struct cgroup_memory *memory);
