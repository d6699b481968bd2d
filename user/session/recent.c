// SPDX-License-Identifier: BSD-2-Clause
#include "user/session/recent.h"

#include "base/util.h"

void recent_clear(struct recent *recent)
{
	vector_for_each(result, &recent->results)
		result_release(*result);
	vector_deinit(&recent->results);
	accumulator_clear(&recent->accumulator);
}

void recent_deinit(struct recent *recent)
{
	recent_clear(recent);
	accumulator_deinit(&recent->accumulator);
}

int recent_add(struct recent *recent, const struct capture_result *result)
{
	uint64_t time = 0;

	if (vector_push(&recent->results, result))
		return -ENOMEM;
	result_hold(result);
	vector_for_each(kept, &recent->results)
		time += (*kept)->profile->duration;

	/* Each interval ends a little late. */
	while (recent->results.count > 1 && time > RECENT_TIME + RECENT_TIME / 20) {
		time -= recent->results.items[0]->profile->duration;
		result_release(recent->results.items[0]);
		vector_move(recent->results.items, &recent->results.count,
			    vector_item_size(&recent->results), 0, 1, NULL, 0);
	}
	return 0;
}

const struct capture_result *recent_sum(struct recent *recent)
{
	accumulator_clear(&recent->accumulator);
	vector_for_each(result, &recent->results)
		if (accumulator_add(&recent->accumulator, *result, NULL))
			return NULL;
	return accumulator_result(&recent->accumulator);
}
