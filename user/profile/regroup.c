// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/regroup.h"

#include <errno.h>

#include "base/util.h"

static void take_samples(struct profile *to, const struct profile *from)
{
	to->stacks = from->stacks;
	to->label_sets = from->label_sets;
	to->samples = from->samples;
	to->values = from->values;
	to->weight = from->weight;
}

static void free_samples(struct profile *profile)
{
	interner_deinit(&profile->stacks);
	interner_deinit(&profile->label_sets);
	interner_deinit(&profile->samples);
	vector_deinit(&profile->values);
}

int profile_regroup(struct profile *profile, regroup_fn *add, void *context, uint32_t *places)
{
	struct profile old = *profile;
	int err = 0;

	take_samples(profile, &(struct profile){});
	for (size_t i = 0; !err && i < profile_sample_count(&old); i++) {
		int index = add(context, profile, i, profile_sample(&old, i));

		places[i] = index < 0 ? SAMPLE_LEFT_OUT : (uint32_t)index;
		err = index == -ENOENT ? 0 : MIN(index, 0);
	}
	free_samples(err ? profile : &old);
	if (err)
		take_samples(profile, &old);
	return err;
}
