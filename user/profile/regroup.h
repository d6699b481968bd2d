/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Edits a profile's samples in place, and adds up those that become equal. Unlike a merge, it
 * leaves locations and strings where they are, so it also suits a profile whose frames have no
 * names yet.
 */
#pragma once

#include "user/profile/profile.h"

#define SAMPLE_LEFT_OUT UINT32_MAX

/*
 * Called for each old sample, with its old @index. It adds the edited sample to @profile, and
 * returns the result of profile_add_sample(). -ENOENT leaves the sample out.
 */
typedef int regroup_fn(void *context, struct profile *profile, size_t index,
		       struct profile_sample sample);

/*
 * Sets @places[N] to the new index of sample N, or to SAMPLE_LEFT_OUT. Returns 0 or an error of
 * @add's, which leaves the samples as they were.
 */
int profile_regroup(struct profile *profile, regroup_fn *add, void *context, uint32_t *places);
