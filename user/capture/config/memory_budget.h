/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Holds this process to a budget: --max-memory, or else the limit of its memory cgroup. Memory
 * belongs to a process and not to a capture, so there is one budget, which is set before any
 * capture is made. Until then nothing here limits anything.
 */
#pragma once

#include <stddef.h>

#include "user/capture/config/memory_plan.h"

/* Looks up the cgroup's limit. Without one, there is no default budget. */
bool memory_is_limited(void);

/*
 * With a @budget of 0 it takes the cgroup's limit, or the least that @needs allow if that is more.
 * Reports any other budget that is too small, and returns -ERANGE.
 */
int memory_set_budget(uint64_t budget, const struct memory_needs *needs);
bool memory_has_budget(void);

/* Says where the budget comes from, for use in a message. */
const char *memory_budget_name(void);

/* Returns @usual, or the budget's share for @use if that is less. */
uint64_t memory_limit(enum memory_use use, uint64_t usual);

/*
 * Under a budget, the size to which a profile of @held bytes may grow. It goes by what the process
 * and its cgroup use now, so profiles get whatever the buffers and the cgroup's other users leave.
 */
uint64_t memory_for_profile(uint64_t held);

/* Returns @usual, or what the cgroup has left if that is less. */
size_t memory_for_worker(size_t usual);

/* Returns what has been freed to the kernel, with or without a budget. At most once a second. */
void memory_give_back(void);
