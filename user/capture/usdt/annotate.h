/* SPDX-License-Identifier: BSD-2-Clause */
/* The last step for a profile that has a timeline or events: putting them into it. */
#pragma once

#include "user/capture/collect/result.h"
#include "user/capture/config/options.h"
#include "user/capture/usdt/journal.h"

/* Whether there is anything to put in. */
bool annotate_is_needed(const struct capture_result *plain, const struct journal *journal);

/*
 * Fills @annotated, which starts out zeroed and needs its deinit in either case, with a copy of
 * @plain that has a sample for each tick, and the journal's past labels, marks and notes. It adds
 * strings to @plain's profile. What is missing is said in comments, and the first time in a
 * warning. Returns 0 or -ENOMEM.
 */
int annotate(const struct capture_result *plain, const struct journal *journal,
	     const struct capture_options *options, struct capture_result *annotated);
