// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/compare.h"

#include <errno.h>
#include <math.h>

#include "base/util.h"
#include "user/profile/merge.h"
#include "user/profile/units.h"

/*
 * pprof rounds each sample when it normalizes, so counts of 1 can all become 0. We round as it does
 * while the total stays this close to the base's. Otherwise we carry each rounding error forward.
 */
#define MAX_ROUNDING_ERROR 0.01

/* If an input is itself a comparison, its samples keep their values but lose the base label. */
static int drop_base_label(void *context, const struct profile *profile, struct sample_draft *draft)
{
	const struct profile_label *base = context;
	size_t kept = 0;

	(void)profile;
	vector_for_each(label, &draft->labels)
		if (label->key != base->key)
			draft->labels.items[kept++] = *label;
	draft->labels.count = kept;
	return 1;
}

static int turn_into_base(void *context, const struct profile *profile, struct sample_draft *draft)
{
	for (size_t i = 0; i < profile->sample_types.count; i++)
		draft->values[i] = -draft->values[i];
	drop_base_label(context, profile, draft);
	return vector_push(&draft->labels, *(const struct profile_label *)context) ?: 1;
}

int profile_base_label(struct profile *profile, struct profile_label *label)
{
	int key = profile_add_string(profile, PROFILE_BASE_LABEL),
	    text = profile_add_string(profile, "true");

	*label = (struct profile_label){ .key = key, .text = text };
	return key < 0 || text < 0 ? -ENOMEM : 0;
}

static int add_side(struct merge *merge, struct profile *profile, merge_edit_fn *edit)
{
	struct profile_label base;

	return profile_base_label(profile, &base) ?: merge_add(merge, profile, edit, &base);
}

/* How the values of one sample type are scaled. */
struct scale {
	double ratio;
	bool carries;	       /* each sample's rounding error goes into the next */
	int64_t given, scaled; /* the sums so far */
};

struct scaling {
	int exempt_key; /* samples with this label stay as they are */
	struct scale *scales;
};

static int scale_next(struct scale *scale, int64_t *value)
{
	if (!scale->carries)
		return scale_value(value, scale->ratio);

	int64_t sum = scale->given += *value;

	if (scale_value(&sum, scale->ratio) || __builtin_sub_overflow(sum, scale->scaled, value))
		return -EOVERFLOW;
	scale->scaled = sum;
	return 0;
}

static int scale_sample(void *context, const struct profile *profile, struct sample_draft *draft)
{
	const struct scaling *scaling = context;
	struct profile_sample sample = profile_sample(profile, draft->index);
	int err = 0;

	if (sample_label(&sample, scaling->exempt_key))
		return 1;
	for (size_t i = 0; !err && i < profile->sample_types.count; i++)
		err = scale_next(&scaling->scales[i], &draft->values[i]);
	return err ?: 1;
}

int profile_scale_to_duration(struct profile **profile, int64_t duration)
{
	size_t types = (*profile)->sample_types.count;
	AUTO_FREE struct scale *scales = calloc(types, sizeof(*scales));

	if (!scales)
		return -ENOMEM;
	for (size_t i = 0; i < types; i++)
		scales[i] = (struct scale){ (double)duration / (double)(*profile)->duration,
					    .carries = true };

	int err = profile_rewrite(profile, scale_sample, &(struct scaling){ -ENOENT, scales });

	if (!err)
		(*profile)->duration = duration;
	return err;
}

static struct scale scale_to_base(const struct profile *profile, size_t type, int base_key)
{
	int64_t base = 0, new = 0;
	double rounded = 0;

	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		if (sample_label(&sample, base_key))
			base -= sample.values[type];
		else
			new += sample.values[type];
	}

	double ratio = new ? (double)base / (double)new : 0;

	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		if (!sample_label(&sample, base_key))
			rounded += round((double)sample.values[type] * ratio);
	}
	return (struct scale){ ratio, .carries = fabs(rounded - (double)base) >
						 fabs((double)base) * MAX_ROUNDING_ERROR };
}

static int normalize_comparison(struct profile **comparison)
{
	const struct profile *profile = *comparison;
	AUTO_FREE struct scale *scales = calloc(profile->sample_types.count, sizeof(*scales));
	struct scaling scaling = { profile_find_string(profile, PROFILE_BASE_LABEL), scales };

	if (!scales)
		return -ENOMEM;
	for (size_t i = 0; i < profile->sample_types.count; i++)
		scales[i] = scale_to_base(profile, i, scaling.exempt_key);
	return profile_rewrite(comparison, scale_sample, &scaling);
}

int profile_compare(struct profile **profile, struct profile *base, bool normalize)
{
	CLEANUP(merge_deinit) struct merge merge = {};
	int err = add_side(&merge, *profile, drop_base_label);

	err = err ?: add_side(&merge, base, turn_into_base);
	if (err)
		return err;
	profile_destroy(*profile);
	*profile = merge_take(&merge);
	return normalize ? normalize_comparison(profile) : 0;
}
