// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/unnamed_hints.h"

#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "user/capture/collect/labels.h"
#include "user/capture/config/modes.h"
#include "user/runtime/registry.h"

/* The runtime whose hint names the file, or with a NULL @name is for any program; or 0. */
static uint32_t find_hint(const char *name)
{
	for_each_runtime(number) {
		const struct unnamed_hint *hint = registry[number]->hint;

		if (hint && !hint->program && !name)
			return number;
		if (hint && hint->program && name &&
		    (!strcmp(name, hint->program) || starts_with(name, hint->library)))
			return number;
	}
	return 0;
}

static uint32_t hint_for_file(const struct profile *profile, uint32_t path)
{
	return find_hint(base_name(profile_string(profile, path)));
}

/* Tries both the exe label and the frames, since either can be missing. */
static uint32_t hint_for_sample(const struct profile *profile, const struct profile_sample *sample)
{
	const struct profile_label *exe =
		sample_label(sample, profile_find_string(profile, task_label_key(LABEL_EXE)));
	uint32_t runtime = exe ? hint_for_file(profile, exe->text) : 0;

	for (size_t i = 0; !runtime && i < sample->depth; i++) {
		uint32_t mapping = profile->locations.items[sample->locations[i]].mapping;

		if (mapping != PROFILE_NO_MAPPING)
			runtime = hint_for_file(profile, profile->mappings.items[mapping].file);
	}
	return runtime ?: find_hint(NULL);
}

static bool has_frame(const struct profile *profile, const struct profile_sample *sample,
		      uint32_t name)
{
	for (size_t i = 0; i < sample->depth; i++) {
		const struct profile_location *location =
			&profile->locations.items[sample->locations[i]];

		if (location->line_count && profile_frame_name(profile, location, 0) == name)
			return true;
	}
	return false;
}

void unnamed_hints_print(const struct capture_result *result, double min_share)
{
	const struct profile *profile = result->profile;
	int unnamed = profile_find_string(profile, PROFILE_JIT);
	uint64_t times[MAX_RUNTIMES + 1] = {};

	for (size_t i = 0; unnamed >= 0 && i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		if (has_frame(profile, &sample, unnamed))
			times[hint_for_sample(profile, &sample)] += sample.values[1];
	}
	for_each_runtime(number) {
		const struct unnamed_hint *hint = registry[number]->hint;
		double share = percent(times[number], total_time(result->stats.times));

		if (hint && share >= min_share)
			log_plain("%s is left as [jit] in %.0f%% of %s. %s", hint->code, share,
				  mode_share_basis(profile->mode), hint->remedy);
	}
}
