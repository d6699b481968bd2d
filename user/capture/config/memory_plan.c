// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/config/memory_plan.h"

#include "base/util.h"
#include "user/unwind/arena.h"

/* Our code and libraries, plus first the kernel's BTF and later the table of processes. */
#define OWN_BYTES (16 * MIB)

/* The maps whose size no flag sets. */
#define FIXED_MAP_BYTES (3 * MIB)

/* For each CPU: its side-band ring, and the scratch space of one program. */
#define PERF_RING_BYTES (260 * KIB)
#define SCRATCH_BYTES	(80 * KIB)

#define USDT_RING_BYTES (4 * MIB)
#define THREAD_BYTES	192
#define BLOCK_BYTES	128
#define HEAP_MAP_BYTES	(3 * MIB)
#define MAP_ENTRY_BYTES 360 /* in both counts maps */
#define STACK_BYTES	256 /* a shallow one, in a profile */
#define TICK_BYTES	400

/* An upper bound: a ring counts in the kernel and here, and so does its start a second time. */
#define RING_COPIES 3

/* The id tables can pass their limit by a ring's worth in the last read, and again in the drain. */
#define ID_TABLE_RINGS 2

static const struct share {
	uint64_t least, most;
	uint64_t cost;	   /* of one unit */
	uint64_t fraction; /* it may take one part in this many of what is spare */
} shares[MEMORY_PROFILE] = {
	[MEMORY_RING] = { MIB, 32 * MIB, RING_COPIES + ID_TABLE_RINGS, 4 },
	[MEMORY_TABLES] = { ARENA_MIN_SIZE, 16 * MIB, 2, 4 },
	[MEMORY_MAP_ENTRIES] = { 2048, 1 << 20, MAP_ENTRY_BYTES, 16 },
	[MEMORY_PENDING] = { MIB, 32 * MIB, 1, 8 },
	[MEMORY_NAME_CACHE] = { MIB / 2, 4 * MIB, 1, 32 },
};

/* This holds about 2,000 stacks. */
#define MIN_PROFILE_BYTES MIB

static uint64_t power_of_two_above(uint64_t size)
{
	return size > 1 ? UINT64_C(2) << (63 - __builtin_clzll(size - 1)) : size;
}

static uint64_t chosen(const struct memory_needs *needs, enum memory_use use)
{
	if (use == MEMORY_RING)
		return power_of_two_above(needs->ring_size);
	if (use == MEMORY_TABLES)
		return roundup(needs->table_memory, MIB);
	return use == MEMORY_MAP_ENTRIES ? needs->map_entries : 0;
}

/*
 * The journal of events counts as one more profile. A timeline counts as two: its ticks, and the
 * copy of the profile that they are added to.
 */
static uint64_t profile_shares(const struct memory_needs *needs)
{
	return needs->profiles + needs->has_events + 2 * (uint64_t)needs->has_timeline;
}

static uint64_t fixed_in_kernel(const struct memory_needs *needs)
{
	uint64_t scratch = SCRATCH_BYTES * MAX(needs->slots, 1);
	uint64_t heap = needs->blocks ? needs->blocks * BLOCK_BYTES + HEAP_MAP_BYTES : 0;

	return FIXED_MAP_BYTES + heap + needs->cpus * (PERF_RING_BYTES + scratch) +
	       needs->threads * THREAD_BYTES + (needs->has_events ? USDT_RING_BYTES + MIB : 0);
}

static uint64_t fixed_in_process(const struct memory_needs *needs)
{
	return OWN_BYTES + needs->cpus * PERF_RING_BYTES +
	       (needs->has_events ? (RING_COPIES - 1) * USDT_RING_BYTES : 0);
}

static uint64_t least_profile(const struct memory_needs *needs)
{
	return MAX(needs->max_stacks * STACK_BYTES, MIN_PROFILE_BYTES);
}

uint64_t memory_plan_least(const struct memory_needs *needs)
{
	uint64_t total = fixed_in_kernel(needs) + fixed_in_process(needs) +
			 profile_shares(needs) * least_profile(needs);

	for (size_t use = 0; use < ARRAY_SIZE(shares); use++)
		total += (chosen(needs, use) ?: shares[use].least) * shares[use].cost;
	return roundup(total, MIB);
}

static uint64_t grow(enum memory_use use, uint64_t spare)
{
	const struct share *share = &shares[use];
	uint64_t size = MIN(share->least + spare / share->fraction / share->cost, share->most);

	if (use == MEMORY_RING)
		return power_of_two_above(size + 1) / 2;
	return use == MEMORY_TABLES ? size - size % MIB : size;
}

struct memory_plan memory_plan_make(const struct memory_needs *needs, uint64_t budget)
{
	uint64_t spare = budget - memory_plan_least(needs), left = spare;
	struct memory_plan plan = {};
	uint64_t *limits = plan.limits;

	for (size_t use = 0; use < ARRAY_SIZE(shares); use++) {
		limits[use] = chosen(needs, use) ?: grow(use, spare);
		if (!chosen(needs, use))
			left -= (limits[use] - shares[use].least) * shares[use].cost;
	}
	limits[MEMORY_PROFILE] = least_profile(needs) + left / profile_shares(needs);
	limits[MEMORY_ID_TABLES] = limits[MEMORY_RING] / 2;
	limits[MEMORY_STACKS] = limits[MEMORY_PROFILE] / STACK_BYTES;
	limits[MEMORY_TICKS] = limits[MEMORY_PROFILE] / TICK_BYTES;

	/* The journal gets half of its share, since its marks are copied into the profile. */
	limits[MEMORY_JOURNAL] = limits[MEMORY_PROFILE] / 2;
	plan.kernel = fixed_in_kernel(needs) + limits[MEMORY_RING] + limits[MEMORY_TABLES] +
		      limits[MEMORY_MAP_ENTRIES] * MAP_ENTRY_BYTES;
	plan.reserve = ID_TABLE_RINGS * limits[MEMORY_RING] + limits[MEMORY_PENDING] / 2 +
		       (profile_shares(needs) - needs->profiles) * limits[MEMORY_PROFILE];
	return plan;
}
