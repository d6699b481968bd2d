/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Divides a memory budget among the buffers and profiles of a capture. This is only arithmetic, and
 * memory_budget.h holds the process to the result. The budget covers resident memory plus the
 * kernel's maps and rings, so a map that the process has mapped counts twice.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In bytes, unless it says otherwise. */
enum memory_use {
	MEMORY_RING,
	MEMORY_TABLES,
	MEMORY_MAP_ENTRIES, /* a number */
	MEMORY_PENDING,
	MEMORY_NAME_CACHE,
	MEMORY_PROFILE, /* each one, if all else is full; memory_budget.h gives more */

	/* These follow from the others. */
	MEMORY_ID_TABLES,
	MEMORY_STACKS, /* a number */
	MEMORY_TICKS,  /* a number */
	MEMORY_JOURNAL,
	MEMORY_USES,
};

struct memory_needs {
	uint64_t cpus;	   /* that the machine can have */
	uint64_t threads;  /* that get a clock; 0 in --mode cpu */
	uint64_t slots;	   /* for samples that are under way on one CPU */
	uint64_t blocks;   /* in the table of --mode heap; else 0 */
	uint64_t profiles; /* that are commonly alive at once */
	bool has_events, has_timeline;
	bool has_command; /* which starts in our cgroup, and gets half of its limit */

	/* What the user has chosen, or 0. */
	uint64_t ring_size, table_memory, map_entries, max_stacks;
};

struct memory_plan {
	uint64_t limits[MEMORY_USES];
	uint64_t kernel;  /* what the maps and rings take there, at most */
	uint64_t reserve; /* what profiles must leave free, for all else that comes and goes */
};

/* Returns the smallest budget that meets @needs. */
uint64_t memory_plan_least(const struct memory_needs *needs);

/* @budget must be at least memory_plan_least(). */
struct memory_plan memory_plan_make(const struct memory_needs *needs, uint64_t budget);
