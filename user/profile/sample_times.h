/* SPDX-License-Identifier: BSD-2-Clause */
/* The times of a profile's samples, which --timeline keeps. Nothing is reported. */
#pragma once

#include "user/profile/profile.h"

/* A range in ns since 1970, which excludes ->to. An end that is 0 is open. */
struct time_range {
	int64_t from, to;
};

/* A profile that starts at the end is left out, unless the range is only that moment. */
static inline bool time_range_overlaps(struct time_range range, int64_t time, int64_t duration)
{
	if (range.to && time >= range.to)
		return time == range.from;
	return !range.from || time >= range.from || (time > 0 && range.from - time < duration);
}

/*
 * The string indexes of PROFILE_TIME_LABEL and its unit. Each is negative if the profile lacks it.
 */
struct time_key {
	int key, unit;
};

struct time_key time_key_of(const struct profile *profile);

/* A label with this key but a text value or another unit is a user's label, not a time. */
static inline bool label_is_time(const struct profile_label *label, struct time_key time)
{
	return (int)label->key == time.key && (int)label->unit == time.unit && !label->text &&
	       label->number > 0;
}

/* Returns 0 if the sample has no time. */
int64_t sample_time(const struct profile_sample *sample, struct time_key time);

/* From the first sample to just after the last. Both ends are 0 if no sample has a time. */
struct time_range profile_sampled_range(const struct profile *profile);

/* Returns the samples' indexes by time, those without one first; or NULL. The caller frees it. */
uint32_t *profile_time_order(const struct profile *profile);

/* Merges the samples that differ only in time. Returns 0 or -ENOMEM. */
int profile_drop_times(struct profile **profile);

/*
 * Keeps only the samples within @range, and adjusts the profile's start and duration. Samples
 * without a time stay only if @range covers the whole profile. Returns how many of those were
 * dropped, or -ENOMEM.
 */
int profile_cut(struct profile **profile, struct time_range range);

/* Removes the samples within @range, and shortens the duration. Returns as profile_cut() does. */
int profile_cut_out(struct profile **profile, struct time_range range);

/*
 * Returns the profile's start and end. The end is after the last sample, even if the duration is
 * shorter.
 */
struct time_range profile_time_range(const struct profile *profile);
