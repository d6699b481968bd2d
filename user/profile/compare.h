/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "user/profile/profile.h"

/*
 * Replaces *@profile with its comparison to @base, as pprof's -diff_base makes it: the base's
 * samples are there too, negated and with PROFILE_BASE_LABEL. @normalize first scales *@profile to
 * the base's totals. Fails as merge_add() does.
 */
int profile_compare(struct profile **profile, struct profile *base, bool normalize);
