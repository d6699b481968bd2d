// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/config/modes.h"

#include "base/text.h"

static const struct {
	const char *count, *time;
} types[] = {
	[MODE_CPU] = { "samples", "cpu" },
	[MODE_OFF_CPU] = { "switches", "off_cpu" },
	[MODE_WALL] = { "samples", "wall" },
};

struct profile *mode_new_profile(enum capture_mode mode, int64_t period)
{
	struct profile *profile = profile_create();
	struct profile_value_type count;

	if (!profile || profile_value_type(profile, types[mode].count, "count", &count) ||
	    profile_value_type(profile, types[mode].time, "nanoseconds", &profile->period_type) ||
	    vector_push(&profile->sample_types, count) ||
	    vector_push(&profile->sample_types, profile->period_type)) {
		profile_destroy(profile);
		return NULL;
	}

	profile->mode = mode;

	/* No clock ticks in that mode. */
	profile->period = mode == MODE_OFF_CPU ? 1 : period;
	return profile;
}

bool mode_sets_label(enum capture_mode mode, const char *pair)
{
	return mode == MODE_WALL && (!strcmp(pair, STATE_KEY) || starts_with(pair, STATE_KEY "="));
}

const char *thread_state_name(enum thread_state state)
{
	return (const char *[]){ "", "running", "runnable", "sleeping", "io" }[state];
}

static enum thread_state state_of(const struct profile *profile, struct profile_sample sample)
{
	for (size_t i = 0; i < sample.label_count; i++) {
		if (strcmp(profile_string(profile, sample.labels[i].key), STATE_KEY) != 0)
			continue;
		for (int state = THREAD_RUNNING; state <= THREAD_IO; state++)
			if (!strcmp(profile_string(profile, sample.labels[i].text),
				    thread_state_name(state)))
				return state;
	}
	return THREAD_ANY_STATE;
}

void mode_time_by_state(const struct profile *profile, uint64_t times[1 + THREAD_STATES])
{
	bool has_states = mode_of_profile(profile) == MODE_WALL;

	memset(times, 0, (1 + THREAD_STATES) * sizeof(*times));
	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		times[has_states ? state_of(profile, sample) : THREAD_ANY_STATE] +=
			sample.values[1];
	}
}
