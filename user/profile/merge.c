// SPDX-License-Identifier: BSD-2-Clause
/*
 * The merge copies one sample at a time. A string, function, mapping or location is copied when a
 * sample first refers to it, so unused entries are left behind. An index map for each table
 * remembers what has been copied.
 *
 * Two runs load a file at different addresses. A mapping is therefore identified by its file, build
 * id, offset and size, and a location by its offset in the mapping and its lines.
 */
#include "user/profile/merge.h"

#include <errno.h>

#include "base/util.h"
#include "user/profile/header.h"
#include "user/profile/units.h"

/* Producers round a mapping's end differently. */
#define MAPPING_GRAIN 4096

struct mapping_identity {
	uint64_t grains, offset;
	uint32_t file, build_id;
};

/* The key of a location is this struct, followed by the location's lines. */
struct location_identity {
	uint64_t offset;
	uint32_t mapping;
	uint8_t is_folded, is_label;
	uint16_t marker;
};

/* By index in the source: the index in the merged profile plus one, or 0 if not copied yet. */
typedef VECTOR(int) index_map;

struct column {
	size_t source;
	double ratio;
};

struct copier {
	struct merge *merge;
	struct profile *to;
	const struct profile *from;
	index_map strings, mappings, functions, locations;
	VECTOR(struct column) columns;
	VECTOR(int64_t) source_values, values;
	VECTOR(char) identity;
	struct sample_draft draft;
};

typedef int copy_fn(struct copier *copier, uint32_t index);

/* Turns *@index from one in the source into one in the merged profile. */
static int translate(struct copier *copier, index_map *map, copy_fn *copy, uint32_t *index)
{
	if (vector_extend(map, (size_t)*index + 1))
		return -ENOMEM;
	if (!map->items[*index]) {
		int copied = copy(copier, *index);

		if (copied < 0)
			return copied;
		map->items[*index] = copied + 1;
	}
	*index = map->items[*index] - 1;
	return 0;
}

static int copy_string(struct copier *copier, uint32_t index)
{
	return profile_add_string(copier->to, profile_string(copier->from, index));
}

static int translate_string(struct copier *copier, uint32_t *index)
{
	return translate(copier, &copier->strings, copy_string, index);
}

static int copy_function(struct copier *copier, uint32_t index)
{
	struct profile_function function = *profile_function(copier->from, index);
	int err = translate_string(copier, &function.name);

	err = err ?: translate_string(copier, &function.system_name);
	err = err ?: translate_string(copier, &function.file);
	return err ?: profile_add_function(copier->to, function);
}

static int copy_mapping(struct copier *copier, uint32_t index)
{
	struct profile_mapping mapping = copier->from->mappings.items[index];
	int err = translate_string(copier, &mapping.file);

	err = err ?: translate_string(copier, &mapping.build_id);
	err = err ?: vector_reserve(&copier->to->mappings, 1);

	struct mapping_identity identity = { howmany(mapping.limit - mapping.start, MAPPING_GRAIN),
					     mapping.offset, mapping.file, mapping.build_id };
	int found = err ?: interner_add(&copier->merge->mappings, &identity, sizeof(identity));

	if (found < 0)
		return found;
	if ((size_t)found == copier->to->mappings.count)
		return vector_push(&copier->to->mappings, mapping) ?: found;

	struct profile_mapping *same = &copier->to->mappings.items[found];

	same->has_files |= mapping.has_files;
	same->has_lines |= mapping.has_lines;
	same->has_inlines |= mapping.has_inlines;
	return found;
}

static int extend_identity(struct copier *copier, const void *data, size_t size)
{
	return vector_splice(&copier->identity, copier->identity.count, 0, data, size);
}

/* Builds the location's key in ->identity, and moves its address into the merged mapping. */
static int describe_location(struct copier *copier, struct profile_location *location)
{
	struct location_identity identity = { location->address, PROFILE_NO_MAPPING,
					      location->is_folded, location->is_label,
					      location->marker };

	if (location->mapping != PROFILE_NO_MAPPING) {
		identity.offset -= copier->from->mappings.items[location->mapping].start;

		int err = translate(copier, &copier->mappings, copy_mapping, &location->mapping);

		if (err)
			return err;
		identity.mapping = location->mapping;
		location->address =
			identity.offset + copier->to->mappings.items[location->mapping].start;
	}
	copier->identity.count = 0;

	int err = extend_identity(copier, &identity, sizeof(identity));

	for (size_t i = 0; !err && i < location->line_count; i++) {
		struct profile_line line = *profile_line(copier->from, location, i);

		err = translate(copier, &copier->functions, copy_function, &line.function);
		err = err ?: extend_identity(copier, &line, sizeof(line));
	}
	return err;
}

static int copy_location(struct copier *copier, uint32_t index)
{
	struct profile_location location = copier->from->locations.items[index];
	struct profile *to = copier->to;
	int err = describe_location(copier, &location);

	/* Reserve room first, so that a failure cannot leave a key without its location. */
	err = err ?: vector_reserve(&to->locations, 1);
	err = err ?: vector_reserve(&to->lines, location.line_count);
	if (err)
		return err;

	int found = interner_add(&copier->merge->locations, copier->identity.items,
				 copier->identity.count);

	if (found < 0 || (size_t)found < to->locations.count)
		return found;
	location.first_line = to->lines.count;
	err = vector_splice(&to->lines, to->lines.count, 0,
			    copier->identity.items + sizeof(struct location_identity),
			    location.line_count);
	return err ?: vector_push(&to->locations, location) ?: found;
}

/* Returns whether any value is not zero, or a negative errno. */
static int convert_values(struct copier *copier)
{
	bool any = false;

	for (size_t i = 0; i < copier->columns.count; i++) {
		const struct column *column = &copier->columns.items[i];

		copier->values.items[i] = copier->draft.values[column->source];
		if (scale_value(&copier->values.items[i], column->ratio))
			return -EOVERFLOW;
		any |= copier->values.items[i] != 0;
	}
	return any;
}

static int add_draft(struct copier *copier)
{
	struct sample_draft *draft = &copier->draft;
	int err = 0;

	vector_for_each(location, &draft->locations)
		err = err ?: translate(copier, &copier->locations, copy_location, location);
	vector_for_each(label, &draft->labels) {
		err = err ?: translate_string(copier, &label->key);
		err = err ?: translate_string(copier, &label->text);
		err = err ?: translate_string(copier, &label->unit);
	}
	if (err)
		return err;
	profile_sort_labels(draft->labels.items, draft->labels.count);

	struct profile_sample sample = { draft->locations.items, draft->locations.count,
					 draft->labels.items, draft->labels.count,
					 copier->values.items };

	return profile_add_sample(copier->to, &sample);
}

static int start_draft(struct copier *copier, size_t index)
{
	struct profile_sample sample = profile_sample(copier->from, index);
	struct sample_draft *draft = &copier->draft;
	int err = vector_assign(&copier->source_values, sample.values,
				copier->from->sample_types.count);

	draft->index = index;
	draft->values = copier->source_values.items;
	err = err ?: vector_assign(&draft->locations, sample.locations, sample.depth);
	return err ?: vector_assign(&draft->labels, sample.labels, sample.label_count);
}

static int take_draft(struct copier *copier)
{
	int result = convert_values(copier);

	result = result > 0 ? add_draft(copier) : result;
	return MIN(result, 0);
}

static int copy_sample(struct copier *copier, size_t index, merge_edit_fn *edit, void *context)
{
	int verdict, err;

	do {
		verdict = start_draft(copier, index);
		if (!verdict)
			verdict = edit ? edit(context, copier->from, &copier->draft) : 1;
		err = verdict > 0 ? take_draft(copier) : verdict;
	} while (!err && verdict == MERGE_AGAIN);
	return err;
}

static int match_columns(struct copier *copier)
{
	const struct profile *to = copier->to, *from = copier->from;

	for (size_t i = 0; i < to->sample_types.count; i++) {
		size_t source = header_counterpart(to, i, from);
		double ratio =
			unit_ratio(profile_string(from, from->sample_types.items[source].unit),
				   profile_string(to, to->sample_types.items[i].unit));

		if (vector_push(&copier->columns, (struct column){ source, ratio }))
			return -ENOMEM;
	}
	return vector_reserve(&copier->values, copier->columns.count);
}

/* @from must have each of the merge's sample types. */
static int copy_profile(struct merge *merge, const struct profile *from, merge_edit_fn *edit,
			void *context)
{
	struct copier copier = { .merge = merge, .to = merge->profile, .from = from };
	int err = header_add(merge->profile, from) ?: match_columns(&copier);

	/* The main program stays in front. */
	if (!err && from->mappings.count && !merge->profile->mappings.count)
		err = translate(&copier, &copier.mappings, copy_mapping, &(uint32_t){ 0 });
	for (size_t i = 0; !err && i < profile_sample_count(from); i++)
		err = copy_sample(&copier, i, edit, context);

	vector_deinit(&copier.strings);
	vector_deinit(&copier.mappings);
	vector_deinit(&copier.functions);
	vector_deinit(&copier.locations);
	vector_deinit(&copier.columns);
	vector_deinit(&copier.source_values);
	vector_deinit(&copier.values);
	vector_deinit(&copier.identity);
	vector_deinit(&copier.draft.locations);
	vector_deinit(&copier.draft.labels);
	return err;
}

/* Rebuilds the merged profile with only the sample types that @from has too. */
static int change_types(struct merge *merge, const struct profile *from)
{
	CLEANUP(merge_deinit) struct merge new = {};
	int err = header_create(merge->profile ?: from, from, &new.profile);

	if (!err && merge->profile)
		err = copy_profile(&new, merge->profile, NULL, NULL);
	if (!err) {
		struct merge old = *merge;

		*merge = new;
		new = old;
	}
	return err;
}

int merge_add(struct merge *merge, const struct profile *from, merge_edit_fn *edit, void *context)
{
	int err = merge->profile && header_can_hold(merge->profile, from) ?
			  0 :
			  change_types(merge, from);

	return err ?: copy_profile(merge, from, edit, context);
}

struct profile *merge_take(struct merge *merge)
{
	struct profile *profile = merge->profile;

	interner_deinit(&merge->mappings);
	interner_deinit(&merge->locations);
	*merge = (struct merge){};
	return profile;
}

void merge_deinit(struct merge *merge)
{
	profile_destroy(merge_take(merge));
}

int profile_rewrite(struct profile **profile, merge_edit_fn *edit, void *context)
{
	CLEANUP(merge_deinit) struct merge merge = {};
	int err = merge_add(&merge, *profile, edit, context);

	if (!err) {
		profile_destroy(*profile);
		*profile = merge_take(&merge);
	}
	return err;
}
