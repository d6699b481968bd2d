/* SPDX-License-Identifier: BSD-2-Clause */
/* Adds the timeline and the programs' USDT events to a profile, just before it is handed over. */
#pragma once

#include "user/capture/collect/result.h"
#include "user/capture/config/options.h"
#include "user/capture/usdt/journal.h"

/* Whether there is anything to put in. */
bool annotate_is_needed(const struct capture_result *plain, const struct journal *journal);

/*
 * Fills @annotated with a copy of @plain that has one sample for each tick of the timeline, and the
 * journal's past labels, marks and notes. @annotated starts out zeroed, and needs its deinit even
 * after a failure. This adds strings to @plain's profile.
 *
 * Lost events and times are counted in the profile's comments, and get a warning the first time.
 * Returns 0 or -ENOMEM.
 */
int annotate(const struct capture_result *plain, const struct journal *journal,
	     const struct capture_options *options, struct capture_result *annotated);
