// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/collect/result.h"

#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "base/util.h"
#include "user/capture/collect/comments.h"
#include "user/capture/collect/markers.h"
#include "user/capture/config/modes.h"

void capture_result_deinit(struct capture_result *result)
{
	profile_destroy(TAKE(result->profile));
	vector_deinit(&result->unnamed);
	vector_deinit(&result->timeline);
}

struct shared_result {
	struct capture_result result; /* first, so that a pointer to it also points to this */
	size_t references;
};

const struct capture_result *result_share(struct capture_result *result)
{
	struct shared_result *shared = malloc(sizeof(*shared));

	if (!shared) {
		capture_result_deinit(result);
		return NULL;
	}
	*shared = (struct shared_result){ *result, .references = 1 };
	*result = (struct capture_result){};
	return &shared->result;
}

const struct capture_result *result_hold(const struct capture_result *result)
{
	((struct shared_result *)result)->references++;
	return result;
}

void result_release(const struct capture_result *result)
{
	struct shared_result *shared = (struct shared_result *)result;

	if (!shared || --shared->references)
		return;
	capture_result_deinit(&shared->result);
	free(shared);
}

static const char *short_name(const char *path)
{
	return *base_name(path) ? base_name(path) : "unnamed";
}

void result_placeholder(char name[PLACEHOLDER_SIZE], const char *path, uint64_t address)
{
	snprintf(name, PLACEHOLDER_SIZE, "%.*s+0x%" PRIx64, NAME_MAX, short_name(path), address);
}

static int compare_unnamed(const void *left, const void *right)
{
	const struct unnamed_file *a = left, *b = right;

	return COMPARE(b->time, a->time) ?: COMPARE(a->path, b->path);
}

static bool is_unnamed(const struct profile *profile, const struct profile_location *location)
{
	if (location->mapping == PROFILE_NO_MAPPING || !location->line_count)
		return false;

	const char *name = profile_string(
		profile, profile_frame_name(profile, location, location->line_count - 1));
	const char *plus = strrchr(name, '+');

	if (!plus)
		return !strcmp(name, PROFILE_KERNEL);

	const char *path = profile_string(profile, profile->mappings.items[location->mapping].file);

	return starts_with(plus, "+0x") && starts_with(name, short_name(path));
}

/* How many frames are left without those that only start an interpreter or a virtual machine. */
static size_t depth_in_program(const struct profile *profile, const struct profile_sample *sample)
{
	for (size_t depth = sample->depth; depth; depth--) {
		const struct profile_location *location =
			&profile->locations.items[sample->locations[depth - 1]];

		if (location->mapping == PROFILE_NO_MAPPING && location->line_count &&
		    profile_function(profile, profile_line(profile, location, 0)->function)->file)
			return depth;
	}
	return sample->depth;
}

static int count_unnamed(const struct profile *profile, unnamed_list *unnamed)
{
	size_t paths = interner_count(&profile->strings);
	AUTO_FREE struct unnamed_file *by_path = calloc(paths, sizeof(*by_path));
	AUTO_FREE size_t *counted_up_to = calloc(paths, sizeof(*counted_up_to));
	AUTO_FREE bool *lacks_name = calloc(profile->locations.count + 1, sizeof(*lacks_name));

	if (!by_path || !counted_up_to || !lacks_name)
		return -ENOMEM;
	vector_for_each(file, unnamed)
		by_path[file->path].is_stripped |= file->is_stripped;
	unnamed->count = 0;
	for (size_t i = 0; i < profile->locations.count; i++)
		lacks_name[i] = is_unnamed(profile, &profile->locations.items[i]);
	for (size_t index = 0; index < profile_sample_count(profile); index++) {
		struct profile_sample sample = profile_sample(profile, index);
		size_t in_program = depth_in_program(profile, &sample);

		for (size_t i = 0; i < sample.depth; i++) {
			uint32_t location = sample.locations[i];

			if (!lacks_name[location])
				continue;

			uint32_t mapping = profile->locations.items[location].mapping;
			uint32_t path = profile->mappings.items[mapping].file;

			if (counted_up_to[path] > index)
				continue;
			by_path[path].path = path;
			by_path[path].samples += sample.values[0];
			by_path[path].time += i < in_program ? sample.values[1] : 0;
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
	return (int)best;
}

static void count_kinds(const struct profile *profile, struct capture_stats *stats)
{
	memset(stats->stacks, 0, sizeof(stats->stacks));
	memset(stats->times, 0, sizeof(stats->times));
	for (size_t index = 0; index < profile_sample_count(profile); index++) {
		struct profile_sample sample = profile_sample(profile, index);
		enum stack_kind kind = stack_kind_of(profile, sample.locations, sample.depth);

		stats->times[kind] += sample.values[1];
		if (kind < RECORDED_KINDS)
			stats->stacks[kind] += sample.values[0];
	}
}

int result_complete(struct capture_result *result)
{
	int err = count_unnamed(result->profile, &result->unnamed);

	count_kinds(result->profile, &result->stats);
	mode_drop_unknown_types(result->profile);
	result->profile->comments.count = 0;
	err = err ?: comments_add(result->profile, &result->stats);
	return err ?: choose_main_mapping(result->profile);
}
