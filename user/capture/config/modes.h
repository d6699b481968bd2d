/* SPDX-License-Identifier: BSD-2-Clause */
/* What each mode measures, as it shows in a profile. */
#pragma once

#include "user/capture/config/options.h"
#include "user/profile/profile.h"

#define STATE_KEY "state"

/* An empty profile with the mode's sample types, or NULL if out of memory. */
struct profile *mode_new_profile(enum capture_mode mode, int64_t period);

/* For a profile from mode_new_profile(), or a merge of such. A file does not store the mode. */
static inline enum capture_mode mode_of_profile(const struct profile *profile)
{
	return profile->mode;
}

/* Whether the mode itself sets the key of @pair, which is KEY or KEY=VALUE. */
bool mode_sets_label(enum capture_mode mode, const char *pair);

/* What a share of the time is a share of, for a message. All ticks of the clock weigh the same. */
static inline const char *mode_share_basis(enum capture_mode mode)
{
	return mode == MODE_CPU ? "samples" : "the time";
}

/* The value of the state label; "" for THREAD_ANY_STATE, which has none. */
const char *thread_state_name(enum thread_state state);

/* The profile's time in ns, by enum thread_state. What has no state label is in the first. */
void mode_time_by_state(const struct profile *profile, uint64_t times[1 + THREAD_STATES]);
