// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/jit/late_names.h"

#include "base/clock.h"
#include "base/util.h"

void late_names_deinit(struct late_names *late)
{
	interner_deinit(&late->keys);
	vector_deinit(&late->frames);
	vector_deinit(&late->may_vouch);
	profile_destroy(TAKE(late->names));
}

int late_names_ask(struct late_names *late, struct jit_namer *namer, struct profile *profile)
{
	late->asked_at = clock_ns(CLOCK_REALTIME);
	for (late->asked = 0; late->asked < late->frames.count; late->asked++) {
		struct jit_frame *frame = &late->frames.items[late->asked];
		int location = frame->process ? profile_add_location(profile) : 0;

		frame->location = location;
		if (location < 0 || (frame->process && jit_namer_add(namer, frame)))
			return -ENOMEM;
	}
	return 0;
}

/* Its files were then read as they will stay. */
static bool had_ended(const struct late_names *late, const struct jit_process *process)
{
	return process->author.ended <= late->asked_at;
}

int late_names_take(struct late_names *late, struct profile *profile)
{
	static const struct profile_source unnamed = { PROFILE_JIT, .system_name = PROFILE_JIT };
	int err = 0;

	for (size_t i = 0; !err && i < late->asked; i++) {
		struct jit_frame *frame = &late->frames.items[i];

		if (!frame->process)
			continue;

		int lines = location_copy_name(late->names, i, profile, frame->location);

		late->may_vouch.items[i] = jit_name_vouches(frame);
		if (lines || had_ended(late, frame->process))
			TAKE(frame->process)->blank_frames--;
		err = lines ? MIN(lines, 0) : profile_add_line(profile, frame->location, &unnamed);
	}
	late->asked = 0;
	return err;
}

int late_names_defer(struct late_names *late, struct profile *profile, struct jit_frame frame,
		     uint64_t period)
{
	const uint64_t key[] = { frame.process->id,    frame.query.address,    period,
				 frame.query.map_size, frame.query.size_slack, frame.is_unbuilt };

	if (had_ended(late, frame.process))
		return 0;

	int id = interner_find(&late->keys, key, sizeof(key));

	if (id < 0 && late->frames.count < late->max_frames) {
		late->names = late->names ?: profile_create();
		if (!late->names || profile_add_location(late->names) < 0 ||
		    vector_reserve(&late->frames, 1) || vector_push(&late->may_vouch, false))
			return -ENOMEM;
		id = interner_add(&late->keys, key, sizeof(key));
		if (id < 0 || vector_push(&late->frames, frame))
			return -ENOMEM;

		/* This keeps the process, and its files. */
		frame.process->blank_frames++;
	}
	profile->locations.items[frame.location].address = id < 0 ? 0 : id + 1;
	return 0;
}

int late_names_apply(const struct late_names *late, struct profile *profile, location_list *vouched)
{
	int mapping = -1, count = 0;

	for (size_t i = 0; late->names && i < profile->locations.count; i++) {
		struct profile_location *location = &profile->locations.items[i];

		/* No other frame has an address without a mapping. */
		if (location->mapping != PROFILE_NO_MAPPING || !location->address)
			continue;

		size_t id = location->address - 1;

		location->address = 0;
		if (!late->names->locations.items[id].line_count)
			continue;
		if (mapping < 0)
			mapping = profile_add_mapping(
				profile, (struct profile_mapping){ .limit = 1 }, PROFILE_JIT, "");
		if (mapping < 0)
			return mapping;
		*location = (struct profile_location){ .mapping = mapping };
		if (location_copy_name(profile, i, late->names, id) < 0 ||
		    (late->may_vouch.items[id] && vector_push(vouched, i)))
			return -ENOMEM;
		count++;
	}
	return count;
}
