// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/config/memory_budget.h"

#include <inttypes.h>
#include <malloc.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/log.h"
#include "base/util.h"
#include "user/process/cgroup_memory.h"

/* However short memory is, a profile may have this much: some 2,000 shallow stacks. */
#define MIN_PROFILE_BYTES (MIB / 2)

/* Profiles leave a quarter of a cgroup's limit, up to this much, to workers and to our own code. */
#define MAX_WORKERS_BYTES (64 * MIB)

/* With less, a worker could not even read a symbol table. */
#define MIN_WORKER_BYTES (16 * MIB)

#define TRIM_INTERVAL NSEC_PER_SEC

/* This is glibc's initial threshold. Unless it is fixed, glibc raises it and keeps freed memory. */
#define MMAP_THRESHOLD (128 * 1024)

static struct {
	struct memory_plan plan;
	struct cgroup_memory cgroup;
	uint64_t budget; /* 0 for none */
	uint64_t profiles;
	bool is_default;
	uint64_t given_back;
} memory;

bool memory_is_limited(void)
{
	cgroup_memory_find(&memory.cgroup, "/proc/self");
	return memory.cgroup.limit;
}

int memory_set_budget(uint64_t budget, const struct memory_needs *needs)
{
	uint64_t least = memory_plan_least(needs);
	bool has_choices =
		needs->ring_size || needs->table_memory || needs->map_entries || needs->max_stacks;

	memory.is_default = !budget;
	if (!budget)
		budget = MAX(memory.cgroup.limit / (needs->has_command ? 2 : 1), least);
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
	memory.budget = budget;
	memory.profiles = needs->profiles;
	mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
	return 0;
}

bool memory_has_budget(void)
{
	return memory.budget;
}

const char *memory_budget_name(void)
{
	return memory.is_default ? "the memory limit of stacktap's cgroup" : "--max-memory";
}

uint64_t memory_limit(enum memory_use use, uint64_t usual)
{
	return memory_has_budget() ? MIN(memory.plan.limits[use], usual) : usual;
}

/* This and the next function return a negative number once the limit has been passed. */
static int64_t left_in_cgroup(void)
{
	return (int64_t)(memory.cgroup.limit - memory.plan.kernel -
			 cgroup_memory_used(&memory.cgroup));
}

static int64_t left_in_budget(void)
{
	long long resident_kib = 0;

	read_field("/proc/self/status", "VmRSS:", 10, &resident_kib);
	return (int64_t)(memory.budget - memory.plan.kernel - resident_kib * KIB);
}

uint64_t memory_for_profile(uint64_t held)
{
	int64_t left = left_in_budget();

	if (memory.cgroup.limit) {
		int64_t for_workers = MIN(memory.cgroup.limit / 4, MAX_WORKERS_BYTES);
		int64_t in_cgroup = left_in_cgroup() - for_workers;

		left = MIN(left, in_cgroup);
	}

	/*
	 * Room is left for copies, which are made when the profile is thinned, added up or written.
	 */
	int64_t share = (left + (int64_t)(held - memory.plan.reserve)) / (int64_t)memory.profiles;

	return MAX(share, (int64_t)MIN_PROFILE_BYTES);
}

size_t memory_for_worker(size_t usual)
{
	if (!memory.cgroup.limit)
		return usual;

	int64_t left = left_in_cgroup();

	return MIN((size_t)MAX(left, (int64_t)MIN_WORKER_BYTES), usual);
}

/* Without malloc_trim(), glibc returns only the top of the heap to the kernel. */
void memory_give_back(void)
{
	if (clock_ns(CLOCK_MONOTONIC) - memory.given_back <= TRIM_INTERVAL)
		return;
	memory.given_back = clock_ns(CLOCK_MONOTONIC);
	malloc_trim(0);
}
