// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/header.h"

#include <errno.h>

#include "base/util.h"
#include "user/profile/units.h"

struct measure {
	const char *type, *unit;
};

static struct measure measure_of(const struct profile *profile, struct profile_value_type type)
{
	return (struct measure){ profile_string(profile, type.type),
				 profile_string(profile, type.unit) };
}

static struct measure sample_measure(const struct profile *profile, size_t index)
{
	return measure_of(profile, profile->sample_types.items[index]);
}

/* How many of @to make one @from, or 0 if they are different things. */
static double ratio(struct measure from, struct measure to)
{
	return strcmp(from.type, to.type) ? 0 : unit_ratio(from.unit, to.unit);
}

static struct measure finer(struct measure a, struct measure b)
{
	return ratio(b, a) < 1 ? b : a;
}

int header_counterpart(const struct profile *profile, size_t index, const struct profile *other)
{
	size_t count = other->sample_types.count;

	/* The same place comes first, in case two types have one name. */
	for (size_t i = index; i < index + count; i++)
		if (ratio(sample_measure(profile, index), sample_measure(other, i % count)))
			return (int)(i % count);
	return -ENOENT;
}

/* Folded text has no period, and goes with any. */
static int common_period(const struct profile *a, const struct profile *b, struct measure *period)
{
	struct measure first = measure_of(a, a->period_type),
		       second = measure_of(b, b->period_type);

	if (!*first.type || !*second.type) {
		*period = *second.type ? second : first;
		return 0;
	}
	*period = finer(first, second);
	return ratio(first, second) ? 0 : -EDOM;
}

int header_create(const struct profile *a, const struct profile *b, struct profile **profile)
{
	AUTO_PROFILE struct profile *new = profile_create();
	struct measure period;
	int err = new ? common_period(a, b, &period) : -ENOMEM;

	err = err ?: profile_value_type(new, period.type, period.unit, &new->period_type);
	for (size_t i = 0; !err && i < a->sample_types.count; i++) {
		int other = header_counterpart(a, i, b);
		struct profile_value_type type;

		if (other < 0)
			continue;

		struct measure both = finer(sample_measure(a, i), sample_measure(b, other));

		err = profile_value_type(new, both.type, both.unit, &type);
		err = err ?: vector_push(&new->sample_types, type);
	}
	if (err || !new->sample_types.count)
		return err ?: -EDOM;
	*profile = TAKE(new);
	return 0;
}

bool header_can_hold(const struct profile *to, const struct profile *from)
{
	for (size_t i = 0; i < to->sample_types.count; i++) {
		int other = header_counterpart(to, i, from);

		if (other < 0 || ratio(sample_measure(from, other), sample_measure(to, i)) < 1)
			return false;
	}
	return !from->period_type.type ||
	       ratio(measure_of(from, from->period_type), measure_of(to, to->period_type)) >= 1;
}

/*
 * Finds duplicates with an array by string index. Hashing would be too slow, since this runs over
 * all comments so far for each of thousands of windows.
 */
static int add_comments(struct profile *to, const struct profile *from)
{
	AUTO_FREE bool *is_listed =
		calloc(interner_count(&to->strings) + from->comments.count, sizeof(*is_listed));

	if (!is_listed)
		return -ENOMEM;
	vector_for_each(comment, &to->comments)
		is_listed[*comment] = true;
	vector_for_each(comment, &from->comments) {
		int index = profile_add_string(to, profile_string(from, *comment));

		if (index < 0 || (!is_listed[index] && vector_push(&to->comments, index)))
			return -ENOMEM;
		is_listed[index] = true;
	}
	return 0;
}

static int keep_first(struct profile *to, uint32_t *field, const struct profile *from,
		      uint32_t string)
{
	int index = *field ? (int)*field : profile_add_string(to, profile_string(from, string));

	*field = MAX(index, 0);
	return MIN(index, 0);
}

int header_add(struct profile *to, const struct profile *from)
{
	int64_t period = from->period;

	if (scale_value(&period, ratio(measure_of(from, from->period_type),
				       measure_of(to, to->period_type))) ||
	    __builtin_add_overflow(to->duration, from->duration, &to->duration))
		return -EOVERFLOW;
	to->period = MAX(to->period, period);
	to->mode = from->mode;
	if (!to->time || (from->time && from->time < to->time))
		to->time = from->time;

	int err = keep_first(to, &to->default_sample_type, from, from->default_sample_type);

	if (!to->drop_frames)
		err = err ?: keep_first(to, &to->keep_frames, from, from->keep_frames);
	err = err ?: keep_first(to, &to->drop_frames, from, from->drop_frames);
	err = err ?: keep_first(to, &to->doc_url, from, from->doc_url);
	return err ?: add_comments(to, from);
}
