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

static int add_side(struct merge *merge, struct profile *profile, merge_edit_fn *edit)
{
	int key = profile_add_string(profile, PROFILE_BASE_LABEL),
	    text = profile_add_string(profile, "true");

	if (key < 0 || text < 0)
		return -ENOMEM;
	return merge_add(merge, profile, edit, &(struct profile_label){ .key = key, .text = text });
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
