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
	marks_deinit(&profile->marks);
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

int profile_find_string(const struct profile *profile, const char *text)
{
	return interner_find(&profile->strings, text, strlen(text));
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

int profile_add_function(struct profile *profile, struct profile_function function)
{
	return intern(profile, &profile->functions, &function, sizeof(function));
}

int profile_append_line(struct profile *profile, uint32_t location, struct profile_line line)
{
	struct profile_location *place = &profile->locations.items[location];

	if (vector_push(&profile->lines, line))
		return -ENOMEM;
	if (!place->line_count++)
		place->first_line = profile->lines.count - 1;
	return 0;
}

int profile_add_line(struct profile *profile, uint32_t location,
		     const struct profile_source *source)
{
	uint32_t mapping_index = profile->locations.items[location].mapping;
	int file = profile_add_string(profile, source->file ?: "");
	struct profile_function function = { .file = file, .start_line = source->start_line };

	if (file < 0)
		return file;

	int err = add_pair(profile, source->name, &function.name, source->system_name,
			   &function.system_name);
	int index = err ?: profile_add_function(profile, function);

	if (index < 0)
		return index;
	if (source->line && mapping_index != PROFILE_NO_MAPPING) {
		struct profile_mapping *mapping = &profile->mappings.items[mapping_index];

		mapping->has_files = mapping->has_lines = mapping->has_inlines = true;
	}
	return profile_append_line(
		profile, location,
		(struct profile_line){ .function = index, .line = source->line });
}

int profile_add_sample(struct profile *profile, const struct profile_sample *sample)
{
	size_t width = profile->sample_types.count;
	uint64_t weight = 0;

	for (size_t i = 0; i < width; i++)
		weight = MAX(weight, magnitude(sample->values[i]));
	if (weight > INT64_MAX - profile->weight)
		return -EOVERFLOW;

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
	profile->weight += weight;
	profile->latest_sample = index;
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

/* An insertion sort, since the values of a repeated key must keep their order. */
void profile_sort_labels(struct profile_label *labels, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		struct profile_label label = labels[i];
		size_t place = i;

		for (; place && labels[place - 1].key > label.key; place--)
			labels[place] = labels[place - 1];
		labels[place] = label;
	}
}

const struct profile_label *sample_label(const struct profile_sample *sample, int key)
{
	for (size_t i = 0; key >= 0 && i < sample->label_count; i++)
		if (sample->labels[i].key == (uint32_t)key)
			return &sample->labels[i];
	return NULL;
}

bool profile_has_label(const struct profile *profile, const char *key)
{
	int index = profile_find_string(profile, key);

	for (size_t i = 0; index >= 0 && i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		if (sample_label(&sample, index))
			return true;
	}
	return false;
}

int profile_find_sample_type(const struct profile *profile, const char *name)
{
	vector_for_each(type, &profile->sample_types)
		if (!strcmp(profile_string(profile, type->type), name))
			return (int)(type - profile->sample_types.items);
	return -ENOENT;
}

size_t profile_default_sample_type(const struct profile *profile)
{
	const char *name = profile_string(profile, profile->default_sample_type);
	int index = *name ? profile_find_sample_type(profile, name) : -ENOENT;

	return index >= 0 ? (size_t)index : profile->sample_types.count - 1;
}
