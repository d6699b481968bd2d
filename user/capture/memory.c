// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/memory.h"

#include <inttypes.h>
#include <malloc.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/log.h"
#include "base/util.h"

/* An entry's place in a list and in a hash table, which is twice there while that grows. */
#define ENTRY_BYTES 80

/* What a frame will take once it is named: lines, functions and text, and the worker's reply. */
#define NAME_BYTES 512

/* A look at /proc costs about as much as this many samples, which add 1 MiB at the very most. */
#define SAMPLES_PER_LOOK 64

#define TRIM_INTERVAL NSEC_PER_SEC

/* glibc's own first choice. Left alone it raises that, and then keeps what has been freed. */
#define MMAP_THRESHOLD (128 * 1024)

static struct {
	struct memory_plan plan;
	uint64_t max_resident; /* 0 without a budget */
	uint64_t samples, trimmed, given_back;
	bool is_short;
} memory;

int memory_set_budget(uint64_t budget, const struct memory_needs *needs)
{
	uint64_t least = memory_plan_least(needs);
	bool has_choices =
		needs->ring_size || needs->table_memory || needs->map_entries || needs->max_stacks;

	if (budget < least)
		return log_error(
			-ERANGE,
			"--max-memory is too small for these options on %" PRIu64
			" CPUs; give at least %" PRIu64 "M%s",
			needs->cpus, least / MIB,
			has_choices ?
				", or lower --ring-size, --map-entries, --table-memory or --max-stacks" :
				"");
	memory.plan = memory_plan_make(needs, budget);

	/* What has been taken in goes on growing for a while: it is named, and written out. */
	memory.max_resident = budget - memory.plan.kernel - memory.plan.limits[MEMORY_PROFILE] -
			      memory.plan.limits[MEMORY_DICTIONARIES];
	mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
	return 0;
}

bool memory_has_budget(void)
{
	return memory.max_resident;
}

uint64_t memory_limit(enum memory_use use, uint64_t usual)
{
	return memory_has_budget() ? MIN(memory.plan.limits[use], usual) : usual;
}

static size_t interner_bytes(const struct interner *interner)
{
	return interner->bytes.count + interner_count(interner) * ENTRY_BYTES;
}

static size_t profile_bytes(const struct profile *profile)
{
	size_t locations = profile->locations.count, lines = profile->lines.count;

	return interner_bytes(&profile->strings) + interner_bytes(&profile->functions) +
	       interner_bytes(&profile->stacks) + interner_bytes(&profile->label_sets) +
	       interner_bytes(&profile->samples) + profile->values.count * sizeof(int64_t) +
	       locations * (sizeof(struct profile_location) + ENTRY_BYTES) +
	       lines * sizeof(struct profile_line) +
	       (locations - MIN(lines, locations)) * NAME_BYTES;
}

static bool is_near_budget(void)
{
	long long resident_kib;

	return !read_field("/proc/self/status", "VmRSS:", 10, &resident_kib) &&
	       resident_kib * KIB > memory.max_resident;
}

/* Whether any came back. glibc by itself gives up only the top of the heap. */
static bool trim(uint64_t *last_time)
{
	if (clock_ns(CLOCK_MONOTONIC) - *last_time <= TRIM_INTERVAL)
		return false;
	*last_time = clock_ns(CLOCK_MONOTONIC);
	return malloc_trim(0);
}

void memory_give_back(void)
{
	trim(&memory.given_back);
}

/* For what no plan can know: many requests at once, slices that queue, a host of processes. */
static bool is_short(void)
{
	if (memory.samples++ % SAMPLES_PER_LOOK)
		return memory.is_short;
	memory.is_short = is_near_budget() && (!trim(&memory.trimmed) || is_near_budget());
	return memory.is_short;
}

bool memory_is_spent(const struct profile *profile, struct label_budget *labels)
{
	if (!memory_has_budget())
		return false;

	size_t bytes = profile_bytes(profile) + interner_bytes(&labels->values) +
		       interner_bytes(&labels->sets);

	if (bytes < memory.plan.limits[MEMORY_PROFILE] && !is_short())
		return false;
	labels->max_values = labels->max_sets = 0;
	return true;
}
