// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/naming.h"

#include <errno.h>

#include "base/text.h"
#include "user/capture/name_batch.h"

static int compare_keys(const void *left, const void *right)
{
	return COMPARE(((const struct hashmap_entry *)left)->key,
		       ((const struct hashmap_entry *)right)->key);
}

static struct hashmap_entry *sorted_entries(const struct hashmap *map)
{
	struct hashmap_entry *entries = calloc(map->count + 1, sizeof(*entries));
	size_t count = 0;

	if (!entries)
		return NULL;
	hashmap_for_each(entry, map)
		entries[count++] = *entry;
	qsort(entries, count, sizeof(*entries), compare_keys);
	return entries;
}

static int compare_unnamed(const void *left, const void *right)
{
	const struct unnamed_file *a = left, *b = right;

	return COMPARE(b->samples, a->samples) ?: COMPARE(a->path, b->path);
}

static int count_unnamed(const struct profile *profile, const uint8_t *naming,
			 unnamed_list *unnamed)
{
	size_t paths = interner_count(&profile->strings);
	AUTO_FREE struct unnamed_file *by_path = calloc(paths, sizeof(*by_path));
	AUTO_FREE size_t *counted_up_to = calloc(paths, sizeof(*counted_up_to));

	if (!by_path || !counted_up_to)
		return -ENOMEM;
	for (size_t index = 0; index < profile_sample_count(profile); index++) {
		struct profile_sample sample = profile_sample(profile, index);

		for (size_t i = 0; i < sample.depth; i++) {
			uint32_t location = sample.locations[i];

			if (naming[location] == NAMED)
				continue;

			uint32_t mapping = profile->locations.items[location].mapping;
			uint32_t path = profile->mappings.items[mapping].file;

			by_path[path].path = path;
			by_path[path].is_stripped |= naming[location] == UNNAMED_IN_STRIPPED_FILE;
			by_path[path].samples += counted_up_to[path] > index ? 0 : sample.values[0];
			counted_up_to[path] = index + 1;
		}
	}
	for (size_t path = 0; path < paths; path++)
		if (by_path[path].samples && vector_push(unnamed, by_path[path]))
			return -ENOMEM;
	vector_sort(unnamed, compare_unnamed);
	return 0;
}

static bool is_program(const struct profile *profile, uint32_t mapping)
{
	const char *name =
		base_name(profile_string(profile, profile->mappings.items[mapping].file));

	return name[0] != '[' && !ends_with(name, ".so") && !strstr(name, ".so.");
}

/* Of a whole machine, the main program is the one with the most samples. */
static int choose_main_mapping(struct profile *profile)
{
	AUTO_FREE uint64_t *samples = calloc(profile->mappings.count + 1, sizeof(*samples));
	uint32_t best = 0;

	if (!samples)
		return -ENOMEM;
	for (size_t index = 0; index < profile_sample_count(profile); index++) {
		struct profile_sample sample = profile_sample(profile, index);

		for (size_t i = sample.depth; i--;) {
			uint32_t mapping = profile->locations.items[sample.locations[i]].mapping;

			if (mapping == PROFILE_NO_MAPPING || !is_program(profile, mapping))
				continue;
			samples[mapping] += sample.values[0];
			best = samples[mapping] > samples[best] ? mapping : best;
			break;
		}
	}
	if (best)
		profile_set_main_mapping(profile, best);
	return 0;
}

int name_locations(struct collector *collector, struct files *files,
		   const struct bpf_code *programs, unnamed_list *unnamed)
{
	struct profile *profile = collector->profile;
	AUTO_FREE struct hashmap_entry *user = sorted_entries(&collector->user_frames);
	AUTO_FREE struct hashmap_entry *kernel = sorted_entries(&collector->kernel_addresses);
	AUTO_FREE uint8_t *naming = calloc(profile->locations.count + 1, sizeof(*naming));
	struct name_batch user_batch = { profile, user, collector->user_frames.count, naming };
	struct name_batch kernel_batch = { profile, kernel, collector->kernel_addresses.count,
					   naming };
	int err = user && kernel && naming ? 0 : -ENOMEM;

	err = err ?: name_user_frames(user_batch, files, collector->options);
	err = err ?: name_kernel_frames(kernel_batch, programs);
	err = err ?: count_unnamed(profile, naming, unnamed);
	return err ?: choose_main_mapping(profile);
}
