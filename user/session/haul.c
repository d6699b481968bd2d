// SPDX-License-Identifier: BSD-2-Clause
#include "user/session/haul.h"

#include <errno.h>

struct shared {
	struct capture_result result; /* first, so that a pointer to it leads here */
	size_t holders;
	struct tally tally; /* which owns the result, if it has any slices */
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
	if (shared->tally.slices)
		tally_deinit(&shared->tally);
	else
		capture_result_deinit(&shared->result);
	free(shared);
}

int haul_init(struct haul *haul, uint64_t max_stacks, unsigned int dropped_labels,
	      const struct tally_filter *filter)
{
	*haul = (struct haul){ .cgroup = filter->cgroup ? strdup(filter->cgroup) : NULL,
			       .pid = filter->pid };
	tally_init(&haul->tally, max_stacks, dropped_labels);
	return filter->cgroup && !haul->cgroup ? -ENOMEM : 0;
}

void haul_deinit(struct haul *haul)
{
	result_release(TAKE(haul->only));
	tally_deinit(&haul->tally);
	free(TAKE(haul->cgroup));
}

void haul_clear(struct haul *haul)
{
	result_release(TAKE(haul->only));
	tally_clear(&haul->tally);
}

bool haul_is_empty(const struct haul *haul)
{
	return !haul->only && !haul->tally.slices;
}

int haul_add(struct haul *haul, const struct capture_result *slice)
{
	if (haul_is_empty(haul) && !haul->cgroup && !haul->pid && !haul->tally.dropped_labels &&
	    !haul->always_copies) {
		haul->only = result_hold(slice);
		return 0;
	}

	struct tally_filter filter = { haul->cgroup, haul->pid };
	int err = haul->only ? tally_add(&haul->tally, haul->only, NULL) : 0;

	result_release(TAKE(haul->only));
	return err ?: tally_add(&haul->tally, slice, &filter);
}

int haul_copy(struct haul *haul, struct haul *source)
{
	if (haul_is_empty(source))
		return 0;
	if (source->only)
		return haul_add(haul, source->only);

	const struct capture_result *sum = tally_result(&source->tally);

	return sum ? tally_add(&haul->tally, sum, NULL) : -ENOMEM;
}

int haul_take(struct haul *haul, const struct capture_result **result)
{
	*result = TAKE(haul->only);
	if (!haul->tally.slices)
		return *result ? 0 : -ENODATA;

	const struct capture_result *sum = tally_result(&haul->tally);
	struct shared *shared = sum ? malloc(sizeof(*shared)) : NULL;

	if (!shared)
		return -ENOMEM;
	*shared = (struct shared){ *sum, 1, haul->tally };
	tally_init(&haul->tally, shared->tally.max_stacks, shared->tally.dropped_labels);
	*result = &shared->result;
	return 0;
}
