/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A JIT that publishes a perf map or a jitdump is written for profilers that follow frame pointers,
 * so a name from such a file vouches for the step to the caller. The file may be written long after
 * the sample. Each step from JIT code therefore gets a [gap] at first, and loses it once named.
 */
#pragma once

#include "user/capture/collect/timeline.h"
#include "user/profile/profile.h"

/* Takes out the gaps behind named JIT frames. Samples get new indexes. Returns 0 or -ENOMEM. */
int jit_gaps_close(struct profile *profile, tick_list *timeline);
