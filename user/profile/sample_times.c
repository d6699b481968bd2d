// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/sample_times.h"

#include "base/util.h"
#include "user/profile/merge.h"

struct time_key time_key_of(const struct profile *profile)
{
	return (struct time_key){ profile_find_string(profile, PROFILE_TIME_LABEL),
				  profile_find_string(profile, "nanoseconds") };
}

int64_t sample_time(const struct profile_sample *sample, struct time_key time)
{
	for (size_t i = 0; i < sample->label_count; i++)
		if (label_is_time(&sample->labels[i], time))
			return MIN(sample->labels[i].number, INT64_MAX - 1);
	return 0;
}

struct time_range profile_sampled_range(const struct profile *profile)
{
	struct time_key key = time_key_of(profile);
	struct time_range range = {};

	for (size_t i = 0; key.key >= 0 && i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);
		int64_t time = sample_time(&sample, key);

		if (time)
			range = (struct time_range){ range.from ? MIN(range.from, time) : time,
						     MAX(range.to, time + 1) };
	}
	return range;
}

static int compare_times(const void *left, const void *right, void *context)
{
	const int64_t *times = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(times[a], times[b]) ?: COMPARE(a, b);
}

uint32_t *profile_time_order(const struct profile *profile)
{
	struct time_key key = time_key_of(profile);
	size_t count = profile_sample_count(profile);
	AUTO_FREE uint32_t *order = calloc(count + 1, sizeof(*order));
	AUTO_FREE int64_t *times = key.key < 0 ? NULL : calloc(count + 1, sizeof(*times));

	if (!order || (key.key >= 0 && !times))
		return NULL;
	for (size_t i = 0; i < count; i++) {
		struct profile_sample sample = profile_sample(profile, i);

		order[i] = i;
		if (times)
			times[i] = sample_time(&sample, key);
	}
	if (times)
		qsort_r(order, count, sizeof(*order), compare_times, times);
	return TAKE(order);
}

static int drop_time(void *context, const struct profile *profile, struct sample_draft *draft)
{
	struct profile_label *kept = draft->labels.items;

	(void)profile;
	vector_for_each(label, &draft->labels)
		if (!label_is_time(label, *(const struct time_key *)context))
			*kept++ = *label;
	draft->labels.count = kept - draft->labels.items;
	return 1;
}

int profile_drop_times(struct profile **profile)
{
	struct time_key key = time_key_of(*profile);

	return profile_sampled_range(*profile).to ? profile_rewrite(profile, drop_time, &key) : 0;
}

struct time_range profile_time_range(const struct profile *profile)
{
	struct time_range sampled = profile_sampled_range(profile);
	int64_t start = profile->time > 0 ? profile->time : sampled.from;
	int64_t end = start + MIN(MAX(profile->duration, 0), INT64_MAX - start);

	/* Merged profiles may have gaps between them, which their duration leaves out. */
	return (struct time_range){ start, MAX(end, sampled.to) };
}

struct cut {
	struct time_key key;
	struct time_range range;
	bool keeps_inside;
	int untimed;
};

static int keep_by_time(void *context, const struct profile *profile, struct sample_draft *draft)
{
	struct cut *cut = context;
	struct profile_sample sample = profile_sample(profile, draft->index);
	int64_t time = sample_time(&sample, cut->key);

	cut->untimed += !time;
	return time && (time >= cut->range.from && time < cut->range.to) == cut->keeps_inside;
}

static int64_t shared_time(struct time_range a, struct time_range b)
{
	return MAX(MIN(a.to, b.to) - MAX(a.from, b.from), 0);
}

int profile_cut(struct profile **profile, struct time_range range)
{
	struct time_range whole = profile_time_range(*profile);
	struct cut cut = { time_key_of(*profile), { range.from, range.to ?: INT64_MAX }, true, 0 };

	if (cut.range.from <= MIN(whole.from, profile_sampled_range(*profile).from) &&
	    cut.range.to >= whole.to)
		return 0;

	int err = profile_rewrite(profile, keep_by_time, &cut);

	if (err)
		return err;
	(*profile)->time = MAX(whole.from, cut.range.from);
	(*profile)->duration = shared_time(whole, cut.range);
	return cut.untimed;
}

int profile_cut_out(struct profile **profile, struct time_range range)
{
	struct cut cut = { time_key_of(*profile), { range.from, range.to ?: INT64_MAX }, false, 0 };
	int64_t taken_out = shared_time(profile_time_range(*profile), cut.range);
	int err = profile_rewrite(profile, keep_by_time, &cut);

	if (err)
		return err;
	(*profile)->duration -= MIN(taken_out, MAX((*profile)->duration, 0));
	return cut.untimed;
}
