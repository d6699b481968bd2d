/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Gathers samples into a profile. Their frames get locations at once, and names only at the end,
 * once for each distinct frame. Functions that return int give 0 or -ENOMEM.
 */
#pragma once

#include "user/capture/dictionary.h"
#include "user/capture/labels.h"
#include "user/capture/stats.h"

/* Frames that stand for no code. */
enum marker {
	MARKER_TRUNCATED,
	MARKER_INCOMPLETE,
	MARKER_LOST,
	MARKER_JIT,
	MARKER_USER,   /* under --kernel-only, a sample in user mode */
	MARKER_KERNEL, /* under --user-only, a kernel thread */
};

struct collector {
	const struct capture_options *options;
	size_t max_kernel_depth;
	struct profile *profile;
	struct label_set user_labels;
	struct pods pods;
	struct hashmap user_frames, kernel_addresses, markers; /* -> location */
	struct capture_stats stats; /* lost, stacks and where they were unwound */
};

/* A kernel stack of @max_kernel_depth counts as truncated. Deinit the collector in either case. */
int collector_init(struct collector *collector, const struct capture_options *options,
		   size_t max_kernel_depth);
void collector_deinit(struct collector *collector);

int collector_add(struct collector *collector, const struct raw_sample *sample, uint64_t count,
		  bool from_snapshot);

/* Adds the [lost] sample, from ->stats.lost. Nothing can be added afterwards. */
int collector_finish(struct collector *collector);
