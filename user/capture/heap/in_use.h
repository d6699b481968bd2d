/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Adds the memory that is in use to each slice.
 *
 * The kernel's table gives each block's site, which is the id of the sample that was taken when it
 * was allocated. That may have been hours ago, and the sample's files and code may be gone. So the
 * stacks of sites are kept with their names, for as long as any of their blocks is in use.
 */
#pragma once

#include "user/capture/collect/result.h"
#include "user/capture/config/options.h"
#include "user/profile/merge.h"

enum fate {
	FATE_LIVE,
	FATE_EXITED,
	FATE_DETACHED, /* its process's probes have been removed */
	FATES,
};

struct block_in_use {
	uint64_t site, bytes;
	double objects;
	enum fate fate;
	bool is_late; /* it was allocated after the cut, so its site may be the next slice's */
};

typedef VECTOR(struct block_in_use) block_list;

/* A zeroed one is empty. */
struct in_use {
	struct profile *stacks; /* or NULL */
	tick_list sites;
};

void in_use_deinit(struct in_use *in_use);

/* @slice has been named, and @blocks were read at its cut. Returns 0 or -ENOMEM. */
int in_use_add(struct in_use *in_use, const block_list *blocks,
	       const struct capture_options *options, struct capture_result *slice);
