// SPDX-License-Identifier: BSD-2-Clause
/*
 * The size of a request is known only after encoding, so this file estimates it from above. It
 * sorts the samples by resource, and adds them to a part until the estimate or their number
 * reaches a limit. Samples share strings, functions, mappings and locations, so each of those is
 * counted only once in a part.
 */
#include "user/agent/push/split.h"

#include <errno.h>

#include "base/clock.h"
#include "user/profile/merge.h"

/* Upper bounds on the encoded sizes, in either protocol. No index needs more than three bytes. */
enum {
	SAMPLE_SIZE = 40,
	VALUE_SIZE = 10,
	FRAME_SIZE = 3,
	TEXT_LABEL_SIZE = 10,
	NUMBER_LABEL_SIZE = 32,
	ATTRIBUTE_SIZE = 20,
	LOCATION_SIZE = 34,
	LINE_SIZE = 24,
	FUNCTION_SIZE = 32,
	MAPPING_SIZE = 96,
	STRING_SIZE = 4,
};

/* The tables whose entries count once in a part. From LABELS on, each label key has its own. */
enum table {
	STRINGS,
	FUNCTIONS,
	MAPPINGS,
	LOCATIONS,
	LABELS,
};

struct entry {
	uint32_t resource;
	uint32_t sample;
	uint32_t depth; /* how many frames stay, from the leaf */
};

struct splitter {
	const struct profile *profile;
	const struct label_style *style;
	int service_key, host_key;
	uint32_t cut_marker;	   /* a location */
	struct interner resources; /* lists of labels */
	VECTOR(struct entry) entries;

	/* The part that is being filled. */
	size_t first, count, size;
	struct hashmap counted;
	int64_t number; /* of this part among those of its resource */

	struct batch batch;
	size_t batch_size, max_parts;
	batch_fn *take;
	void *context;
};

static bool names_resource(const struct splitter *splitter, const struct profile_label *label)
{
	if ((int)label->key == splitter->service_key || (int)label->key == splitter->host_key)
		return true;
	return !label->is_published && splitter->style->names_resource &&
	       splitter->style->names_resource(profile_string(splitter->profile, label->key));
}

/* If memory runs out, an entry is counted twice, which only makes the part smaller. */
static bool is_new(struct splitter *splitter, uint64_t table, uint32_t index)
{
	uint64_t key = table << 32 | index;

	if (hashmap_find(&splitter->counted, key))
		return false;
	hashmap_put(&splitter->counted, key, 0);
	return true;
}

static size_t length_of(const struct splitter *splitter, uint32_t string)
{
	return interner_size(&splitter->profile->strings, string);
}

static size_t string_cost(struct splitter *splitter, uint32_t string)
{
	return is_new(splitter, STRINGS, string) ? STRING_SIZE + length_of(splitter, string) : 0;
}

static size_t function_cost(struct splitter *splitter, uint32_t index)
{
	const struct profile_function *function = profile_function(splitter->profile, index);

	if (!is_new(splitter, FUNCTIONS, index))
		return 0;
	return FUNCTION_SIZE + string_cost(splitter, function->name) +
	       string_cost(splitter, function->system_name) + string_cost(splitter, function->file);
}

static size_t mapping_cost(struct splitter *splitter, uint32_t index)
{
	if (index == PROFILE_NO_MAPPING || !is_new(splitter, MAPPINGS, index))
		return 0;

	const struct profile_mapping *mapping = &splitter->profile->mappings.items[index];

	return MAPPING_SIZE + string_cost(splitter, mapping->file) +
	       length_of(splitter, mapping->build_id);
}

static size_t location_cost(struct splitter *splitter, uint32_t index)
{
	if (!is_new(splitter, LOCATIONS, index))
		return 0;

	const struct profile_location *location = &splitter->profile->locations.items[index];
	size_t cost = LOCATION_SIZE + mapping_cost(splitter, location->mapping);

	for (size_t i = 0; i < location->line_count; i++) {
		const struct profile_line *line = profile_line(splitter->profile, location, i);

		cost += LINE_SIZE + function_cost(splitter, line->function);
	}
	return cost;
}

static size_t label_cost(struct splitter *splitter, const struct profile_label *label)
{
	size_t cost = label->text ? TEXT_LABEL_SIZE : NUMBER_LABEL_SIZE;

	if (is_new(splitter, LABELS + (uint64_t)label->key, label->text))
		cost += ATTRIBUTE_SIZE + string_cost(splitter, label->key) +
			length_of(splitter, label->text);
	return cost;
}

/*
 * Adds a sample to the part's size, and sets @entry->depth to the number of frames that fit.
 * Returns false if the part is now too large.
 */
static bool add_sample_size(struct splitter *splitter, struct entry *entry)
{
	const struct profile *profile = splitter->profile;
	struct profile_sample sample = profile_sample(profile, entry->sample);
	size_t wanted = sample.depth > MAX_PART_DEPTH ? MAX_PART_DEPTH - 1 : sample.depth;

	splitter->size += SAMPLE_SIZE + VALUE_SIZE * profile->sample_types.count;
	for (size_t i = 0; i < sample.label_count; i++)
		splitter->size += label_cost(splitter, &sample.labels[i]);
	for (entry->depth = 0; entry->depth < wanted; entry->depth++) {
		splitter->size +=
			FRAME_SIZE + location_cost(splitter, sample.locations[entry->depth]);
		if (splitter->size > MAX_PART_SIZE)
			break;
	}
	return splitter->size <= MAX_PART_SIZE;
}

/* Sets ->count. A sample that is too large even by itself goes alone, with fewer frames. */
static void fill_part(struct splitter *splitter)
{
	struct entry *entries = &splitter->entries.items[splitter->first];
	size_t most = MIN(splitter->entries.count - splitter->first, MAX_PART_STACKS);

	hashmap_deinit(&splitter->counted);
	splitter->counted = (struct hashmap){};
	splitter->size = splitter->count = 0;
	while (splitter->count < most && entries[splitter->count].resource == entries->resource &&
	       add_sample_size(splitter, &entries[splitter->count]))
		splitter->count++;
	splitter->count = MAX(splitter->count, 1);
}

static int edit_sample(void *context, const struct profile *view, struct sample_draft *draft)
{
	const struct splitter *splitter = context;
	const struct entry *entry = &splitter->entries.items[splitter->first + draft->index];
	size_t kept = 0;

	(void)view;
	vector_for_each(label, &draft->labels)
		if (!names_resource(splitter, label))
			draft->labels.items[kept++] = *label;
	draft->labels.count = kept;
	if (entry->depth < draft->locations.count) {
		draft->locations.items[entry->depth] = splitter->cut_marker;
		draft->locations.count = entry->depth + 1;
	}
	return 1;
}

/*
 * Merges from a shallow copy that shares the profile's tables but has only this part's samples.
 * Merging from the whole profile for each part would take quadratic time.
 */
static int copy_part(struct splitter *splitter, struct merge *merge)
{
	const struct profile *profile = splitter->profile;
	struct profile view = *profile;
	int err = 0;

	view.samples = (struct interner){};
	view.values = (typeof(view.values)){};
	view.comments.count = 0;
	for (size_t i = 0; err >= 0 && i < splitter->count; i++) {
		uint32_t sample = splitter->entries.items[splitter->first + i].sample;

		err = vector_splice(&view.values, view.values.count, 0,
				    profile_sample(profile, sample).values,
				    profile->sample_types.count);
		if (!err)
			err = interner_add(&view.samples, interner_data(&profile->samples, sample),
					   interner_size(&profile->samples, sample));
	}
	if (err >= 0)
		err = merge_add(merge, &view, edit_sample, splitter);
	interner_deinit(&view.samples);
	vector_deinit(&view.values);
	return err;
}

static void end_batch(struct splitter *splitter)
{
	if (splitter->batch.parts.count)
		splitter->take(splitter->context, &splitter->batch);
	vector_for_each(part, &splitter->batch.parts)
		profile_destroy(part->profile);
	splitter->batch.parts.count = splitter->batch_size = 0;
}

static int make_part(struct splitter *splitter)
{
	const struct entry *entry = &splitter->entries.items[splitter->first];
	struct batch *batch = &splitter->batch;
	CLEANUP(merge_deinit) struct merge merge = {};

	fill_part(splitter);
	if (batch->parts.count == splitter->max_parts ||
	    splitter->batch_size + splitter->size > MAX_BATCH_SIZE)
		end_batch(splitter);

	int err = vector_reserve(&batch->parts, 1) ?: copy_part(splitter, &merge);

	if (err)
		return err;

	/*
	 * Pyroscope drops a profile with the series and the millisecond of another, as a replica.
	 */
	splitter->number =
		splitter->first && entry[-1].resource == entry->resource ? splitter->number + 1 : 0;
	merge.profile->time += splitter->number * (int64_t)NSEC_PER_MSEC;
	splitter->batch_size += splitter->size;
	batch->parts.items[batch->parts.count++] = (struct part){
		merge_take(&merge), interner_data(&splitter->resources, entry->resource),
		interner_size(&splitter->resources, entry->resource) / sizeof(struct profile_label)
	};
	return 0;
}

static int compare_entries(const void *a, const void *b)
{
	const struct entry *first = a, *second = b;

	return COMPARE(first->resource, second->resource) ?: COMPARE(first->sample, second->sample);
}

static int find_resource(struct splitter *splitter, struct profile_sample sample)
{
	struct profile_label labels[MAX_RESOURCE_LABELS];
	size_t count = 0;

	for (size_t i = 0; i < sample.label_count && count < ARRAY_SIZE(labels); i++)
		if (names_resource(splitter, &sample.labels[i]))
			labels[count++] = sample.labels[i];
	return interner_add(&splitter->resources, labels, count * sizeof(*labels));
}

static int sort_samples(struct splitter *splitter)
{
	for (size_t i = 0; i < profile_sample_count(splitter->profile); i++) {
		int resource = find_resource(splitter, profile_sample(splitter->profile, i));

		if (resource < 0 ||
		    vector_push(&splitter->entries,
				(struct entry){ .resource = resource, .sample = i }))
			return -ENOMEM;
	}
	vector_sort(&splitter->entries, compare_entries);
	return 0;
}

int split_profile(struct profile *profile, const struct label_style *style, size_t max_parts,
		  batch_fn *take, void *context)
{
	const struct profile_source marker = { .name = PROFILE_TRUNCATED,
					       .system_name = PROFILE_TRUNCATED };
	int location = profile_add_location(profile);
	struct splitter splitter = { .profile = profile,
				     .style = style,
				     .service_key = profile_find_string(profile, SERVICE_LABEL),
				     .host_key = profile_find_string(profile, HOST_LABEL),
				     .cut_marker = location,
				     .batch.window = profile,
				     .max_parts = max_parts,
				     .take = take,
				     .context = context };
	int err = location < 0 ? location : profile_add_line(profile, location, &marker);

	err = err ?: sort_samples(&splitter);
	for (; !err && splitter.first < splitter.entries.count; splitter.first += splitter.count)
		err = make_part(&splitter);
	end_batch(&splitter);
	vector_deinit(&splitter.batch.parts);
	vector_deinit(&splitter.entries);
	interner_deinit(&splitter.resources);
	hashmap_deinit(&splitter.counted);
	return err;
}
