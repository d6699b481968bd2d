// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/profile.h"

#include <errno.h>
#include <limits.h>

#include "base/text.h"
#include "base/util.h"

struct sample_identity {
	uint32_t stack, labels;
};

struct profile *profile_create(void)
{
	struct profile *profile = calloc(1, sizeof(*profile));

	if (profile && profile_add_string(profile, "") < 0) {
		profile_destroy(profile);
		return NULL;
	}
	return profile;
}

void profile_destroy(struct profile *profile)
{
	if (!profile)
		return;
	vector_deinit(&profile->sample_types);
	vector_deinit(&profile->comments);
	vector_deinit(&profile->mappings);
	vector_deinit(&profile->locations);
	vector_deinit(&profile->lines);
	vector_deinit(&profile->values);
	interner_deinit(&profile->strings);
	interner_deinit(&profile->functions);
	interner_deinit(&profile->stacks);
	interner_deinit(&profile->label_sets);
	interner_deinit(&profile->samples);
	free(profile);
}

static int intern(const struct profile *profile, struct interner *table, const void *data,
		  size_t size)
{
	return profile->sealed ? interner_find(table, data, size) : interner_add(table, data, size);
}

int profile_add_string(struct profile *profile, const char *text)
{
	size_t length = strlen(text);
	int index = interner_find(&profile->strings, text, length);

	if (index >= 0)
		return index;

	AUTO_FREE char *valid = malloc(TEXT_ESCAPED_SIZE(length));

	if (!valid)
		return -ENOMEM;
	return intern(profile, &profile->strings, valid,
		      text_escape(valid, TEXT_ESCAPED_SIZE(length), text, TEXT_DATA));
}

/* Adds two strings, and returns 0 or the first error. */
static int add_pair(struct profile *profile, const char *first, uint32_t *first_index,
		    const char *second, uint32_t *second_index)
{
	int a = profile_add_string(profile, first);
	int b = a < 0 ? a : profile_add_string(profile, second);

	*first_index = a;
	*second_index = b;
	return MIN(b, 0);
}

int profile_value_type(struct profile *profile, const char *type, const char *unit,
		       struct profile_value_type *value_type)
{
	return add_pair(profile, type, &value_type->type, unit, &value_type->unit);
}

int profile_add_comment(struct profile *profile, const char *text)
{
	int index = profile_add_string(profile, text);

	return index < 0 ? index : vector_push(&profile->comments, index);
}

int profile_add_mapping(struct profile *profile, struct profile_mapping range, const char *file,
			const char *build_id)
{
	int err = add_pair(profile, file, &range.file, build_id, &range.build_id);

	err = err ?: vector_push(&profile->mappings, range);
	return err ?: (int)profile->mappings.count - 1;
}

int profile_add_location(struct profile *profile)
{
	if (profile->sealed)
		return -ENOENT;
	if (profile->locations.count == INT_MAX)
		return -ENOMEM;

	int err = vector_push(&profile->locations,
			      (struct profile_location){ .mapping = PROFILE_NO_MAPPING });

	return err ?: (int)profile->locations.count - 1;
}

int profile_add_line(struct profile *profile, uint32_t location,
		     const struct profile_source *source)
{
	struct profile_location *place = &profile->locations.items[location];
	int file = profile_add_string(profile, source->file ?: "");
	struct profile_function function = { .file = file, .start_line = source->start_line };

	if (file < 0)
		return file;

	int err = add_pair(profile, source->name, &function.name, source->system_name,
			   &function.system_name);
	int index = err ?: intern(profile, &profile->functions, &function, sizeof(function));

	if (index < 0)
		return index;
	if (vector_push(&profile->lines, (struct profile_line){ index, source->line }))
		return -ENOMEM;
	if (!place->line_count++)
		place->first_line = profile->lines.count - 1;
	if (source->line && place->mapping != PROFILE_NO_MAPPING)
		profile->mappings.items[place->mapping].has_lines = true;
	return 0;
}

int profile_add_sample(struct profile *profile, const struct profile_sample *sample)
{
	size_t width = profile->sample_types.count;
	int stack = intern(profile, &profile->stacks, sample->locations,
			   sample->depth * sizeof(*sample->locations));
	int labels = stack < 0 ? stack :
				 intern(profile, &profile->label_sets, sample->labels,
					sample->label_count * sizeof(*sample->labels));

	if (labels < 0)
		return labels;
	if (vector_reserve(&profile->values, width))
		return -ENOMEM;

	int index = intern(profile, &profile->samples, &(struct sample_identity){ stack, labels },
			   sizeof(struct sample_identity));

	if (index < 0)
		return index;

	int64_t *values = profile->values.items + index * width;

	if (index * width == profile->values.count) {
		memset(values, 0, width * sizeof(*values));
		profile->values.count += width;
	}
	for (size_t i = 0; i < width; i++)
		values[i] += sample->values[i];
	return index;
}

void profile_set_main_mapping(struct profile *profile, uint32_t mapping)
{
	struct profile_mapping first = profile->mappings.items[0];

	profile->mappings.items[0] = profile->mappings.items[mapping];
	profile->mappings.items[mapping] = first;
	vector_for_each(location, &profile->locations)
		if (location->mapping == 0 || location->mapping == mapping)
			location->mapping = mapping - location->mapping;
}

struct profile_sample profile_sample(const struct profile *profile, size_t index)
{
	const struct sample_identity *identity = interner_data(&profile->samples, index);

	return (struct profile_sample){
		.locations = interner_data(&profile->stacks, identity->stack),
		.depth = interner_size(&profile->stacks, identity->stack) / sizeof(uint32_t),
		.labels = interner_data(&profile->label_sets, identity->labels),
		.label_count = interner_size(&profile->label_sets, identity->labels) /
			       sizeof(struct profile_label),
		.values = profile->values.items + index * profile->sample_types.count,
	};
}
