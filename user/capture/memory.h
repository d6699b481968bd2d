/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Holds this process to --max-memory. Memory belongs to a process and not to a capture, so there is
 * one budget, which is set before any capture is made. Until then nothing here limits anything.
 */
#pragma once

#include "user/capture/memory_plan.h"
#include "user/profile/label_budget.h"

/* Reports a @budget that is too small for @needs, and returns -ERANGE. */
int memory_set_budget(uint64_t budget, const struct memory_needs *needs);
bool memory_has_budget(void);

/* @usual, or the budget's share if that is less. */
uint64_t memory_limit(enum memory_use use, uint64_t usual);

/*
 * Whether @profile must take in no new stack, because it has had its share or the whole process
 * is near the budget. If so, its @labels are closed to new values too.
 */
bool memory_is_spent(const struct profile *profile, struct label_budget *labels);

/* Returns what has been freed to the kernel, with or without a budget. At most once a second. */
void memory_give_back(void);
