// SPDX-License-Identifier: BSD-2-Clause
#include "user/view/flat_frames.h"

#include <errno.h>

#include "base/util.h"

static int find_frame(struct flat_frames *table, const struct profile_location *location,
		      size_t nth)
{
	const struct profile *profile = table->profile;
	uint32_t *known = &table->of_line[location->first_line + nth];

	if (*known)
		return (int)*known - 1;

	const struct profile_line *line = profile_line(profile, location, nth);
	const struct profile_function *function = profile_function(profile, line->function);
	struct flat_frame frame = { .name = function->name,
				    .file = function->file,
				    .line = line->line,
				    .inlined = nth + 1 < location->line_count };

	if (location->mapping != PROFILE_NO_MAPPING)
		frame.module = profile->mappings.items[location->mapping].file;
	frame.kind = frame_kind(profile, location, nth);

	int id = interner_add(&table->frames, &frame, sizeof(frame));

	if (id >= 0)
		*known = id + 1;
	return id;
}

int flat_frames_of(struct flat_frames *table, const struct profile_sample *sample,
		   flat_stack *stack)
{
	const struct profile *profile = table->profile;

	if (!table->of_line)
		table->of_line = calloc(profile->lines.count + 1, sizeof(*table->of_line));
	if (!table->of_line)
		return -ENOMEM;

	stack->count = 0;
	for (size_t i = sample->depth; i--;) {
		const struct profile_location *location =
			&profile->locations.items[sample->locations[i]];

		for (size_t nth = location->line_count; nth--;) {
			int frame = find_frame(table, location, nth);

			if (frame < 0 || vector_push(stack, frame))
				return -ENOMEM;
		}
	}
	return 0;
}

void flat_frames_deinit(struct flat_frames *table)
{
	interner_deinit(&table->frames);
	free(TAKE(table->of_line));
}
