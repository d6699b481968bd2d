// SPDX-License-Identifier: BSD-2-Clause
#include "user/session/haul.h"

#include <errno.h>

struct shared {
	struct capture_result result; /* first, so that a pointer to it leads here */
	size_t holders;
	struct accumulator accumulator; /* which owns the result, if it has any slices */
};

const struct capture_result *result_share(struct capture_result *slice)
{
	struct shared *shared = malloc(sizeof(*shared));

	if (!shared) {
		capture_result_deinit(slice);
		return NULL;
	}
	*shared = (struct shared){ .result = *slice, .holders = 1 };
	*slice = (struct capture_result){};
	return &shared->result;
}

const struct capture_result *result_hold(const struct capture_result *result)
{
	((struct shared *)result)->holders++;
	return result;
}

void result_release(const struct capture_result *result)
{
	struct shared *shared = (struct shared *)result;

	if (!shared || --shared->holders)
		return;
	if (shared->accumulator.slices)
		accumulator_deinit(&shared->accumulator);
	else
		capture_result_deinit(&shared->result);
	free(shared);
}

int haul_init(struct haul *haul, uint64_t max_stacks, unsigned int dropped_labels,
	      const struct accumulator_filter *filter)
{
	*haul = (struct haul){ .cgroup = filter->cgroup ? strdup(filter->cgroup) : NULL,
			       .pid = filter->pid };
	accumulator_init(&haul->accumulator, max_stacks, dropped_labels);
	return filter->cgroup && !haul->cgroup ? -ENOMEM : 0;
}

void haul_deinit(struct haul *haul)
{
	result_release(TAKE(haul->only));
	accumulator_deinit(&haul->accumulator);
	free(TAKE(haul->cgroup));
}

void haul_clear(struct haul *haul)
{
	result_release(TAKE(haul->only));
	accumulator_clear(&haul->accumulator);
}

bool haul_is_empty(const struct haul *haul)
{
	return !haul->only && !haul->accumulator.slices;
}

int haul_add(struct haul *haul, const struct capture_result *slice)
{
	if (haul_is_empty(haul) && !haul->cgroup && !haul->pid &&
	    !haul->accumulator.dropped_labels && !haul->always_copies) {
		haul->only = result_hold(slice);
		return 0;
	}

	struct accumulator_filter filter = { haul->cgroup, haul->pid };
	int err = haul->only ? accumulator_add(&haul->accumulator, haul->only, NULL) : 0;

	result_release(TAKE(haul->only));
	return err ?: accumulator_add(&haul->accumulator, slice, &filter);
}

int haul_copy(struct haul *haul, struct haul *source)
{
	if (haul_is_empty(source))
		return 0;
	if (source->only)
		return haul_add(haul, source->only);

	const struct capture_result *sum = accumulator_result(&source->accumulator);

	return sum ? accumulator_add(&haul->accumulator, sum, NULL) : -ENOMEM;
}

int haul_take(struct haul *haul, const struct capture_result **result)
{
	*result = TAKE(haul->only);
	if (!haul->accumulator.slices)
		return *result ? 0 : -ENODATA;

	const struct capture_result *sum = accumulator_result(&haul->accumulator);
	struct shared *shared = sum ? malloc(sizeof(*shared)) : NULL;

	if (!shared)
		return -ENOMEM;
	*shared = (struct shared){ *sum, 1, haul->accumulator };
	accumulator_init(&haul->accumulator, shared->accumulator.max_stacks,
			 shared->accumulator.dropped_labels);
	*result = &shared->result;
	return 0;
}
