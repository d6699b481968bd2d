// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/unread_runtimes.h"

#include <fnmatch.h>

#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "user/capture/config/modes.h"

static const struct {
	const char *title, *files, *remedy;
} runtimes[] = {
	{ "Lua", "?(lib)lua?(-)*([0-9.])?(-c++)?(.so*)", "" },
	{ "LuaJIT", "?(lib)luajit*",
	  " A LuaJIT that is built with -DLUAJIT_USE_PERFTOOLS names its JIT code in a perf map." },
	{ "PyPy", "?(lib)pypy*", "" },
};

/* Returns an index in the table, or its size. */
static size_t runtime_of_file(const char *path)
{
	size_t i = 0;

	while (i < ARRAY_SIZE(runtimes) &&
	       fnmatch(runtimes[i].files, base_name(path), FNM_EXTMATCH))
		i++;
	return i;
}

bool is_unread_runtime(const char *path)
{
	return runtime_of_file(path) < ARRAY_SIZE(runtimes);
}

void unread_runtimes_print(const struct capture_result *result, double min_share)
{
	const struct profile *profile = result->profile;
	AUTO_FREE uint8_t *of_mapping = malloc(profile->mappings.count + 1);
	uint64_t times[ARRAY_SIZE(runtimes) + 1] = {};

	if (!of_mapping)
		return;
	for (size_t i = 0; i < profile->mappings.count; i++)
		of_mapping[i] =
			runtime_of_file(profile_string(profile, profile->mappings.items[i].file));
	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);
		size_t runtime = ARRAY_SIZE(runtimes);

		for (size_t at = 0; at < sample.depth && runtime == ARRAY_SIZE(runtimes); at++) {
			uint32_t mapping = profile->locations.items[sample.locations[at]].mapping;

			if (mapping != PROFILE_NO_MAPPING)
				runtime = of_mapping[mapping];
		}
		times[runtime] += sample.values[1];
	}
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
		double share = percent(times[i], total_time(result->stats.times));

		if (share >= min_share)
			log_plain(
				"%s is in %.0f%% of %s. stacktap does not read it, and so shows only its C frames.%s",
				runtimes[i].title, share, mode_share_basis(profile->mode),
				runtimes[i].remedy);
	}
}
