/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Takes back a [gap] when the step that it marks proves to be right after all. What vouches for
 * generated code, such as a perf map, may be written long after the sample. So each step from such
 * code gets its gap at first.
 */
#pragma once

#include "user/capture/collect/timeline.h"
#include "user/runtime/stack.h"

/* Removes the gap behind each of @vouched. Samples get new indexes. Returns 0 or -ENOMEM. */
int gaps_close(struct profile *profile, tick_list *timeline, const location_list *vouched);
