/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Gathers a slice's samples into a profile. Frames get locations at once, and names only at the
 * end, once for each distinct frame. Functions that return int give 0 or -ENOMEM.
 */
#pragma once

#include "user/capture/collect/id_table.h"
#include "user/capture/collect/labels.h"
#include "user/capture/collect/thinning.h"
#include "user/capture/collect/wakers.h"
#include "user/capture/config/modes.h"
#include "user/capture/config/stats.h"
#include "user/runtime/runtimes.h"

/* What all the collectors of a capture have in common. */
struct collecting {
	const struct capture_options *options;
	size_t max_kernel_depth; /* a kernel stack this deep counts as truncated */
	struct pods pods;
	struct runtimes runtimes;
	struct capture_stats stats; /* of all that has been added to them */
};

/* A zeroed one can be deinited. */
struct collector {
	struct collecting *shared;
	struct profile *profile;
	struct label_set user_labels;
	struct label_budget published;
	struct hashmap user_frames, kernel_addresses, markers; /* -> location */
	struct runtime_slice runtime_frames;
	struct thinning thinning;
	tick_list timeline;
	struct wakers wakers;
	struct capture_stats stats; /* lost, stacks and where they were unwound */
};

/* Deinit the collector in either case. */
int collector_init(struct collector *collector, struct collecting *shared,
		   const string_list *labels);
void collector_deinit(struct collector *collector);

int collector_add(struct collector *collector, const struct raw_sample *sample, bool from_snapshot);
void collector_lose(struct collector *collector, enum loss loss, const struct weight *weight);

/* Whether its slice should be cut, to make room: only a sum of slices can let go of frames. */
bool collector_is_crowded(const struct collector *collector);

/*
 * Adds the [lost] sample, from ->stats.lost, and sets ->stats.samples if the owner has not. Nothing
 * can be added afterwards.
 */
int collector_finish(struct collector *collector);

/* Adds a [lost] sample to a profile from mode_new_profile(), unless @lost is nothing. */
int collector_add_lost(struct profile *profile, const struct label_set *labels, struct weight lost);
