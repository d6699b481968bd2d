/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What one subscriber has gathered. Most windows are one slice, which is then shared and not
 * copied: an accumulator is only begun for a second slice, a filter or labels to drop.
 *
 * Every result here is counted, and freed by its last release. Failures are -ENOMEM.
 */
#pragma once

#include "user/capture/collect/accumulator.h"

struct haul {
	struct accumulator accumulator;
	char *cgroup;
	uint32_t pid;
	bool always_copies;		   /* so that its result can be changed */
	const struct capture_result *only; /* while the accumulator is empty; or NULL */
};

/* Moves @slice into a counted result, or deinits it and returns NULL. */
const struct capture_result *result_share(struct capture_result *slice);

/* Keeps a counted result until one more release. */
const struct capture_result *result_hold(const struct capture_result *result);

/* Takes NULL. */
void result_release(const struct capture_result *result);

/* Deinit the haul in either case. */
int haul_init(struct haul *haul, uint64_t max_stacks, unsigned int dropped_labels,
	      const struct accumulator_filter *filter);
void haul_deinit(struct haul *haul);

void haul_clear(struct haul *haul);
bool haul_is_empty(const struct haul *haul);

/* @slice is a counted result. */
int haul_add(struct haul *haul, const struct capture_result *slice);

/* Gives @haul, which is empty and has no filter, what @source has. */
int haul_copy(struct haul *haul, struct haul *source);

/* Hands over the sum as a counted result, and leaves the haul empty. -ENODATA if it is already. */
int haul_take(struct haul *haul, const struct capture_result **result);
