/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "user/profile/profile.h"

/* Sets *@label to the label that marks a base's samples in @profile. Returns 0 or -ENOMEM. */
int profile_base_label(struct profile *profile, struct profile_label *label);

/*
 * Scales the values of *@profile, whose duration is above 0, to what they would be in @duration.
 * Rounding carries over from sample to sample, so the totals are right even if most counts are 1.
 * Returns 0, -ENOMEM or -EOVERFLOW.
 */
int profile_scale_to_duration(struct profile **profile, int64_t duration);

/*
 * Replaces *@profile with its comparison to @base, as pprof's -diff_base makes it: the base's
 * samples are there too, negated and with PROFILE_BASE_LABEL. @normalize first scales *@profile to
 * the base's totals. Fails as merge_add() does.
 */
int profile_compare(struct profile **profile, struct profile *base, bool normalize);
