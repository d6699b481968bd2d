// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/jit_hints.h"

#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "user/capture/collect/labels.h"
#include "user/capture/config/modes.h"

/* The last is for all others. */
static const struct {
	const char *program, *library;
	const char *code, *remedy;
} kinds[] = {
	{ "node", "libnode.so", "Node.js code", "Run node with --perf-basic-prof." },
	{ "java", "libjvm.so", "Java code",
	  "Run java with -XX:+PreserveFramePointer, and `jcmd PID Compiler.perfmap` before the capture ends." },
	{ NULL, NULL, "JIT code", "Have its runtime write /tmp/perf-PID.map or a jitdump." },
};

#define OTHER_KIND (ARRAY_SIZE(kinds) - 1)

static size_t kind_of_file(const struct profile *profile, uint32_t path)
{
	const char *name = base_name(profile_string(profile, path));
	size_t kind = 0;

	while (kind < OTHER_KIND && strcmp(name, kinds[kind].program) != 0 &&
	       !starts_with(name, kinds[kind].library))
		kind++;
	return kind;
}

/* Tries both the exe label and the frames, since either can be missing. */
static size_t kind_of_sample(const struct profile *profile, const struct profile_sample *sample)
{
	const struct profile_label *exe =
		sample_label(sample, profile_find_string(profile, task_label_key(LABEL_EXE)));
	size_t kind = exe ? kind_of_file(profile, exe->text) : OTHER_KIND;

	for (size_t i = 0; kind == OTHER_KIND && i < sample->depth; i++) {
		uint32_t mapping = profile->locations.items[sample->locations[i]].mapping;

		if (mapping != PROFILE_NO_MAPPING)
			kind = kind_of_file(profile, profile->mappings.items[mapping].file);
	}
	return kind;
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

void jit_hints_print(const struct capture_result *result, double min_share)
{
	const struct profile *profile = result->profile;
	int unnamed = profile_find_string(profile, PROFILE_JIT);
	uint64_t times[ARRAY_SIZE(kinds)] = {};

	for (size_t i = 0; unnamed >= 0 && i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		if (has_frame(profile, &sample, unnamed))
			times[kind_of_sample(profile, &sample)] += sample.values[1];
	}
	for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
		double share = percent(times[kind], total_time(result->stats.times));

		if (share >= min_share)
			log_plain("%s is left as [jit] in %.0f%% of %s. %s", kinds[kind].code,
				  share, mode_share_basis(mode_of_profile(profile)),
				  kinds[kind].remedy);
	}
}
