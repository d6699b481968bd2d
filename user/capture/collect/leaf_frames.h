/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Every allocation's stack ends in an allocator, and every waker's in the scheduler. Those frames
 * say nothing, and would be the top of every table, so they are cut off once they have names.
 */
#pragma once

#include "user/capture/collect/timeline.h"
#include "user/capture/config/options.h"

/* Also turns the frame of an allocated type into a label. Returns 0 or -ENOMEM. */
int leaf_frames_trim(struct profile *profile, tick_list *timeline,
		     const struct capture_options *options);
