// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/prune.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "user/profile/merge.h"
#include "user/profile/pattern.h"

/* A limit on CPU time. The patterns come from the file, and a crafted one can take 10 ms a name. */
#define MAX_MATCHING_TIME NSEC_PER_SEC

enum verdict {
	UNSEEN,
	KEPT,
	DROPPED
};

struct pruner {
	struct pattern *drop, *keep;
	uint64_t deadline;
	VECTOR(uint8_t) verdicts; /* by string */
	VECTOR(uint32_t) kept;	  /* by location: how many of its lines come before a dropped one */
};

/* The patterns are written for names without their parameters. */
static size_t length_to_parameters(const char *name)
{
	const char *at = name;

	while (*at) {
		if (starts_with(at, "(anonymous namespace)") || starts_with(at, "operator()"))
			at = strchr(at, ')');
		else if (*at == '(')
			break;
		at++;
	}
	return at - name;
}

static int matches(struct pruner *pruner, const char *name)
{
	name += *name == '.';

	size_t length = length_to_parameters(name);
	int result = *name ? pattern_matches_text(pruner->drop, name, length) : 0;

	if (result <= 0 || !pruner->keep)
		return result;
	result = pattern_matches_text(pruner->keep, name, length);
	return result < 0 ? result : !result;
}

static int is_dropped(struct pruner *pruner, const struct profile *profile, uint32_t name)
{
	if (vector_extend(&pruner->verdicts, (size_t)name + 1))
		return -ENOMEM;
	if (pruner->verdicts.items[name] == UNSEEN) {
		if (clock_ns(CLOCK_THREAD_CPUTIME_ID) > pruner->deadline)
			return -E2BIG;

		int result = matches(pruner, profile_string(profile, name));

		if (result < 0)
			return result;
		pruner->verdicts.items[name] = result ? DROPPED : KEPT;
	}
	return pruner->verdicts.items[name] == DROPPED;
}

static int measure_location(struct pruner *pruner, const struct profile *profile,
			    const struct profile_location *location)
{
	for (uint32_t kept = 0; kept < location->line_count; kept++) {
		uint32_t name =
			profile_frame_name(profile, location, location->line_count - 1 - kept);
		int result = is_dropped(pruner, profile, name);

		if (result)
			return result < 0 ? result : vector_push(&pruner->kept, kept);
	}
	return vector_push(&pruner->kept, UINT32_MAX);
}

/*
 * Cuts at the outermost dropped frame that has a kept caller. Dropped frames at the root stay, or
 * the stack would be empty.
 */
static int cut_stack(void *context, const struct profile *profile, struct sample_draft *draft)
{
	const struct pruner *pruner = context;
	bool below_kept_frame = false;

	(void)profile;
	for (size_t i = draft->locations.count; i--;) {
		uint32_t kept = pruner->kept.items[draft->locations.items[i]];

		if (kept != UINT32_MAX && below_kept_frame)
			return vector_splice(&draft->locations, 0, i + !kept, NULL, 0) ?: 1;
		below_kept_frame |= kept == UINT32_MAX;
	}
	return 1;
}

static int measure(struct pruner *pruner, const struct profile *profile,
		   char error[PATTERN_ERROR_SIZE])
{
	int err = pattern_compile(profile_string(profile, profile->drop_frames), true,
				  &pruner->drop, error);

	if (!err && profile->keep_frames)
		err = pattern_compile(profile_string(profile, profile->keep_frames), true,
				      &pruner->keep, error);
	vector_for_each(location, &profile->locations)
		err = err ?: measure_location(pruner, profile, location);
	return err;
}

static void cut_inlined_calls(const struct pruner *pruner, struct profile *profile)
{
	for (size_t i = 0; i < pruner->kept.count; i++) {
		struct profile_location *location = &profile->locations.items[i];
		uint32_t kept = pruner->kept.items[i];

		if (kept && kept < location->line_count) {
			location->first_line += location->line_count - kept;
			location->line_count = kept;
		}
	}
}

int profile_prune(struct profile **profile)
{
	char error[PATTERN_ERROR_SIZE] = "it backtracks too much";
	struct pruner pruner = { .deadline =
					 clock_ns(CLOCK_THREAD_CPUTIME_ID) + MAX_MATCHING_TIME };

	if (!(*profile)->drop_frames)
		return 0;

	int err = measure(&pruner, *profile, error);

	if (!err) {
		cut_inlined_calls(&pruner, *profile);
		err = profile_rewrite(profile, cut_stack, &pruner);
	} else if (err != -ENOMEM) {
		log_warning("the profile's pattern of frames to drop is ignored: %s", error);
		err = 0;
	}
	pattern_destroy(pruner.drop);
	pattern_destroy(pruner.keep);
	vector_deinit(&pruner.verdicts);
	vector_deinit(&pruner.kept);
	return err;
}
