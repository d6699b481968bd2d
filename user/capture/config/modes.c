// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/config/modes.h"

#include "base/text.h"
#include "bpf/shared/usdt_layout.h"

static const struct {
	const char *count, *time; /* the sample types */
	const char *unit, *total;
	const char *labels[4];
} modes[] = {
	[MODE_CPU] = { "samples", "cpu", "nanoseconds", "the time", { NULL } },
	[MODE_OFF_CPU] = { "switches", "off_cpu", "nanoseconds", "the time", { NULL } },
	[MODE_WALL] = { "samples", "wall", "nanoseconds", "the time", { STATE_KEY } },
	[MODE_HEAP] = { NULL,
			"space",
			"bytes",
			"the allocated bytes",
			{ STATE_KEY, SOURCE_KEY, CLASS_KEY } },
	[MODE_EVENT] = { "samples", NULL, "events", "the events", { NULL } },
};

struct metric metric_of_options(const struct capture_options *options)
{
	struct metric metric = { options->mode, .period = 1 };

	if (options->mode == MODE_CPU || options->mode == MODE_WALL)
		metric.period = (int64_t)capture_period(options);
	else if (options->mode == MODE_HEAP)
		metric.period = HEAP_PERIOD;
	else if (options->event.period)
		metric.period = (int64_t)options->event.period;
	memcpy(metric.event, options->event.name, sizeof(metric.event));
	return metric;
}

struct metric metric_of_profile(const struct profile *profile)
{
	struct metric metric = { mode_of_profile(profile), .period = profile->period };

	snprintf(metric.event, sizeof(metric.event), "%s",
		 profile_string(profile, profile->period_type.type));
	return metric;
}

static int add_types(struct profile *profile, const char *count_type)
{
	struct profile_value_type count;

	return profile_value_type(profile, count_type, "count", &count) ?:
		       vector_push(&profile->sample_types, count)	?:
		       vector_push(&profile->sample_types, profile->period_type);
}

struct profile *mode_new_profile(struct metric metric)
{
	AUTO_PROFILE struct profile *profile = profile_create();
	bool is_event = metric.mode == MODE_EVENT;

	if (!profile ||
	    profile_value_type(profile, is_event ? metric.event : modes[metric.mode].time,
			       is_event ? "count" : mode_unit(metric.mode),
			       &profile->period_type) ||
	    (metric.mode == MODE_HEAP ? heap_add_types(profile) :
					add_types(profile, modes[metric.mode].count)))
		return NULL;
	profile->mode = metric.mode;
	profile->period = metric.period;
	return TAKE(profile);
}

bool mode_sets_label(enum capture_mode mode, const char *pair)
{
	for (const char *const *key = modes[mode].labels; *key; key++)
		if (starts_with(pair, *key) && strchr("=", pair[strlen(*key)]))
			return true;
	return false;
}

uint32_t mode_slots(const struct capture_options *options)
{
	if (options->mode == MODE_HEAP)
		return HEAP_SLOTS;
	return 1 + (options->wakers		  ? SLOT_WAKER :
		    mode_has_waits(options->mode) ? SLOT_SCAN :
						    SLOT_TICK);
}

const char *mode_unit(enum capture_mode mode)
{
	return modes[mode].unit;
}

const char *mode_total_name(enum capture_mode mode)
{
	return modes[mode].total;
}

const char *heap_source_name(enum heap_source source)
{
	return (const char *[]){ "usdt", "uprobes", "tlab", "go" }[source - HEAP_USDT];
}

enum heap_source heap_source_of(const struct profile *profile, const struct profile_sample *sample)
{
	const struct profile_label *label =
		mode_of_profile(profile) == MODE_HEAP ?
			sample_label(sample, profile_find_string(profile, SOURCE_KEY)) :
			NULL;

	for (int source = HEAP_USDT; label && source < HEAP_SOURCES_END; source++)
		if (!strcmp(profile_string(profile, label->text), heap_source_name(source)))
			return source;
	return 0;
}

void mode_drop_unknown_types(struct profile *profile)
{
	bool has_tlabs = false;

	if (mode_of_profile(profile) != MODE_HEAP || !heap_has_in_use(profile))
		return;
	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);
		enum heap_source source = heap_source_of(profile, &sample);

		if (source && source != HEAP_TLAB)
			return;
		has_tlabs |= source == HEAP_TLAB;
	}
	if (has_tlabs)
		heap_drop_in_use(profile);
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
