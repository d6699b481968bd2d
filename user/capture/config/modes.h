/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What each mode measures, as it shows in a profile. A sample's first value is its count, and the
 * second is its time, or what stands in for time: bytes that were allocated, or events.
 */
#pragma once

#include "bpf/shared/heap_records.h"
#include "user/capture/config/options.h"
#include "user/profile/heap_values.h"

#define SOURCE_KEY "heap_source"
#define CLASS_KEY  "class"

struct metric {
	enum capture_mode mode;
	int64_t period;
	char event[EVENT_NAME_SIZE]; /* in MODE_EVENT */
};

struct metric metric_of_options(const struct capture_options *options);

/* These two are for a profile from mode_new_profile(), or a merge of such. A file has no mode. */
struct metric metric_of_profile(const struct profile *profile);

static inline enum capture_mode mode_of_profile(const struct profile *profile)
{
	return profile->mode;
}

/* An empty profile with the mode's sample types, or NULL if out of memory. */
struct profile *mode_new_profile(struct metric metric);

/* Whether the mode itself sets the key of @pair, which is KEY or KEY=VALUE. */
bool mode_sets_label(enum capture_mode mode, const char *pair);

/* How many samples can be under way on one CPU; see enum slot. */
uint32_t mode_slots(const struct capture_options *options);

/* The unit of the second value: "nanoseconds", "bytes" or "events". */
const char *mode_unit(enum capture_mode mode);

static inline bool mode_is_timed(enum capture_mode mode)
{
	return mode == MODE_CPU || mode_has_waits(mode);
}

/* What the second value adds up to, for a message: "the time", for example. */
const char *mode_total_name(enum capture_mode mode);

/* The same, except that all ticks of the clock weigh the same. */
static inline const char *mode_share_basis(enum capture_mode mode)
{
	return mode == MODE_CPU ? "samples" : mode_total_name(mode);
}

/* The value of the state label; "" for THREAD_ANY_STATE, which has none. */
const char *thread_state_name(enum thread_state state);

/* The value of the label SOURCE_KEY, and the reverse, which is 0 for a sample without one. */
const char *heap_source_name(enum heap_source source);
enum heap_source heap_source_of(const struct profile *profile, const struct profile_sample *sample);

/* The profile's time in ns, by enum thread_state. What has no state label is in the first. */
void mode_time_by_state(const struct profile *profile, uint64_t times[1 + THREAD_STATES]);

/* A JVM reports no frees, so a heap profile that has only its samples loses the last two types. */
void mode_drop_unknown_types(struct profile *profile);
