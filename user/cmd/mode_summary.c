// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/mode_summary.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/util.h"
#include "user/capture/config/modes.h"
#include "user/profile/own_frames.h"
#include "user/profile/units.h"

#define SHOWN_PROCESSES 5
#define SHOWN_WAKERS	5

/* Sums by a pair of the profile's strings. */
struct ranked {
	uint32_t first, second;
	uint64_t sum;
};

typedef VECTOR(struct ranked) ranking;

static void add_to(struct hashmap *sums, uint32_t first, uint32_t second, uint64_t value)
{
	uint64_t key = (uint64_t)first << 32 | second;
	const struct hashmap_entry *entry = hashmap_find(sums, key);

	hashmap_put(sums, key, (entry ? entry->number : 0) + value);
}

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return COMPARE(b->sum, a->sum)		   ?:
		       COMPARE(a->first, b->first) ?:
						     COMPARE(a->second, b->second);
}

static ranking rank(const struct hashmap *sums)
{
	ranking list = {};

	hashmap_for_each(entry, sums)
		vector_push(&list, (struct ranked){ entry->key >> 32, entry->key, entry->number });
	vector_sort(&list, compare_ranked);
	return list;
}

static void print_times(const struct profile *profile)
{
	uint64_t times[1 + THREAD_STATES];

	mode_time_by_state(profile, times);
	if (mode_of_profile(profile) == MODE_OFF_CPU)
		log_plain("Threads were blocked for %.3fs in all.",
			  to_seconds(times[THREAD_ANY_STATE]));
	else
		log_plain(
			"Threads spent %.3fs running, %.3fs runnable, %.3fs sleeping and %.3fs in io.",
			to_seconds(times[THREAD_RUNNING]), to_seconds(times[THREAD_RUNNABLE]),
			to_seconds(times[THREAD_SLEEPING]), to_seconds(times[THREAD_IO]));
}

/* By the waker's name and its innermost function of its own. */
static void add_waker(struct own_frames *own, const struct profile_sample *sample,
		      struct hashmap *sums)
{
	const struct profile *profile = own->profile;
	size_t marker = waker_depth(profile, sample);

	if (marker == sample->depth || !marker ||
	    own_frames_find(own, sample->locations, marker - 1, true))
		return;
	add_to(sums,
	       profile_frame_name(profile, &profile->locations.items[sample->locations[marker - 1]],
				  0),
	       own->names.count ? *own->names.items : 0, sample->values[1]);
}

static void print_wakers(const struct profile *profile)
{
	CLEANUP(hashmap_deinit) struct hashmap sums = {};
	CLEANUP(own_frames_deinit) struct own_frames own = { .profile = profile };
	uint64_t total = 0;

	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		add_waker(&own, &sample, &sums);
		total += sample.values[1];
	}

	AUTO_VECTOR ranking wakers = rank(&sums);

	for (size_t i = 0;
	     i < MIN(wakers.count, SHOWN_WAKERS) && percent(wakers.items[i].sum, total) >= 1; i++)
		log_plain("%.1f%% of the time was in waits that %s ended%s%s.",
			  percent(wakers.items[i].sum, total),
			  profile_string(profile, wakers.items[i].first),
			  wakers.items[i].second ? ", in " : "",
			  profile_string(profile, wakers.items[i].second));
}

static void print_source(const struct profile *profile, const ranking *processes,
			 enum heap_source source)
{
	static const char *const titles[] = { "otel_memory probes", "uprobes on the allocator",
					      "the JVM's TLAB refills", "Go's own heap profile" };
	char names[SHOWN_PROCESSES * 128] = "", more[32] = "";
	size_t count = 0;

	vector_for_each(process, processes)
		if (process->first == source && count++ < SHOWN_PROCESSES)
			snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%.100s",
				 count > 1 ? ", " : "",
				 process->second ? profile_string(profile, process->second) :
						   "the target");
	if (count > SHOWN_PROCESSES)
		snprintf(more, sizeof(more), " and %zu more", count - SHOWN_PROCESSES);
	if (count)
		log_plain("The source for %s%s is %s.", names, more, titles[source - HEAP_USDT]);
	if (count && source == HEAP_TLAB && heap_has_in_use(profile))
		log_plain(
			"A JVM reports no frees, so read its part with --sample-type alloc_space.");
}

static void print_heap(const struct profile *profile)
{
	CLEANUP(hashmap_deinit) struct hashmap sums = {};
	int key = profile_find_string(profile, PROFILE_ROOT_LABEL);
	int64_t totals[HEAP_COLUMNS] = {};
	char allocated[QUANTITY_SIZE], in_use[QUANTITY_SIZE];

	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);
		const struct profile_label *process = sample_label(&sample, key);

		for (size_t column = 0; column < profile->sample_types.count; column++)
			totals[column] += sample.values[column];
		add_to(&sums, heap_source_of(profile, &sample), process ? process->text : 0,
		       sample.values[ALLOC_SPACE]);
	}

	AUTO_VECTOR ranking processes = rank(&sums);

	for (int source = HEAP_USDT; source < HEAP_SOURCES_END; source++)
		print_source(profile, &processes, source);
	format_quantity(allocated, totals[ALLOC_SPACE], "bytes", NULL);
	if (heap_has_in_use(profile))
		log_plain("%s was allocated, and %s is still in use.", allocated,
			  format_quantity(in_use, totals[INUSE_SPACE], "bytes", NULL));
	else
		log_plain("%s was allocated.", allocated);
}

static void print_events(const struct profile *profile)
{
	uint64_t counts[1 + THREAD_STATES];

	mode_time_by_state(profile, counts);
	log_plain("The samples stand for %" PRIu64 " %s.", counts[THREAD_ANY_STATE],
		  profile_string(profile, profile->period_type.type));
}

void mode_summary_print(const struct profile *profile)
{
	enum capture_mode mode = mode_of_profile(profile);

	if (mode_has_waits(mode)) {
		print_wakers(profile);
		print_times(profile);
	} else if (mode == MODE_HEAP) {
		print_heap(profile);
	} else if (mode == MODE_EVENT) {
		print_events(profile);
	}
}
