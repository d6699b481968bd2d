/* SPDX-License-Identifier: BSD-2-Clause */
/* The times of a profile's samples, which --timeline keeps. Nothing is reported. */
#pragma once

#include "user/profile/profile.h"

/* In ns since 1970, without its end. An end that is 0 is open. */
struct time_range {
	int64_t from, to;
};

/* What a profile calls PROFILE_TIME_LABEL and its unit. Either may be negative, for none. */
struct time_key {
	int key, unit;
};

struct time_key time_key_of(const struct profile *profile);

/* A text, or a number in another unit, is somebody's own label of that name. */
static inline bool label_is_time(const struct profile_label *label, struct time_key time)
{
	return (int)label->key == time.key && (int)label->unit == time.unit && !label->text &&
	       label->number > 0;
}

/* 0 if it has none. */
int64_t sample_time(const struct profile_sample *sample, struct time_key time);

/* From the first sample to just after the last. Both ends are 0 if no sample has a time. */
struct time_range profile_sampled_range(const struct profile *profile);

/* Merges the samples that differ only in time. Returns 0 or -ENOMEM. */
int profile_drop_times(struct profile **profile);

/*
 * Keeps the samples from @range, and makes the start and the duration say so. Those without a time
 * stay only if nothing is cut off. Returns how many of those were left out, or -ENOMEM.
 */
int profile_cut(struct profile **profile, struct time_range range);

/* The reverse: takes @range out of the samples and the duration. It returns the same. */
int profile_cut_out(struct profile **profile, struct time_range range);

/* From its start to its end, or to its last sample if that is later. */
struct time_range profile_time_range(const struct profile *profile);
