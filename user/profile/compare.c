// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/compare.h"

#include <errno.h>

#include "base/util.h"
#include "user/profile/merge.h"

/* A profile that is a comparison already keeps its sums, but is now all on one side. */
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

struct stretch {
	double ratio;
	struct running_sum {
		int64_t given, scaled;
	} * sums; /* by sample type */
};

static int stretch_sample(void *context, const struct profile *profile, struct sample_draft *draft)
{
	const struct stretch *stretch = context;

	for (size_t i = 0; i < profile->sample_types.count; i++) {
		struct running_sum *sum = &stretch->sums[i];
		int64_t scaled = sum->given += draft->values[i];

		if (scale_value(&scaled, stretch->ratio) ||
		    __builtin_sub_overflow(scaled, sum->scaled, &draft->values[i]))
			return -EOVERFLOW;
		sum->scaled = scaled;
	}
	return 1;
}

int profile_scale_to_duration(struct profile **profile, int64_t duration)
{
	AUTO_FREE struct running_sum *sums = calloc((*profile)->sample_types.count, sizeof(*sums));
	struct stretch stretch = { (double)duration / (double)(*profile)->duration, sums };
	int err = sums ? profile_rewrite(profile, stretch_sample, &stretch) : -ENOMEM;

	if (!err)
		(*profile)->duration = duration;
	return err;
}

struct balance {
	int64_t base, new;
};

struct scaling {
	int base_key;
	struct balance *totals; /* by sample type */
};

static int scale(void *context, const struct profile *profile, struct sample_draft *draft)
{
	const struct scaling *scaling = context;
	struct profile_sample sample = profile_sample(profile, draft->index);
	int err = 0;

	if (sample_label(&sample, scaling->base_key))
		return 1;
	for (size_t i = 0; !err && i < profile->sample_types.count; i++) {
		struct balance total = scaling->totals[i];

		err = scale_value(&draft->values[i],
				  total.new ? (double)total.base / (double)total.new : 0);
	}
	return err ?: 1;
}

static int normalize_comparison(struct profile **comparison)
{
	const struct profile *profile = *comparison;
	AUTO_FREE struct balance *totals = calloc(profile->sample_types.count, sizeof(*totals));
	struct scaling scaling = { profile_find_string(profile, PROFILE_BASE_LABEL), totals };

	if (!totals)
		return -ENOMEM;
	for (size_t index = 0; index < profile_sample_count(profile); index++) {
		struct profile_sample sample = profile_sample(profile, index);
		bool is_base = sample_label(&sample, scaling.base_key);

		for (size_t i = 0; i < profile->sample_types.count; i++) {
			totals[i].base -= is_base ? sample.values[i] : 0;
			totals[i].new += is_base ? 0 : sample.values[i];
		}
	}
	return profile_rewrite(comparison, scale, &scaling);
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
