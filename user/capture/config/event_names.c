// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/config/event_names.h"

#include <linux/perf_event.h>
#include <string.h>

#include "base/util.h"

#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name

/* A frequency follows bursts of faults and switches too slowly. Primes fit no program's rhythm. */
static const struct named_event plain[] = {
	{ "page-faults", SOFTWARE(PAGE_FAULTS), 101 },
	{ "minor-faults", SOFTWARE(PAGE_FAULTS_MIN), 101 },
	{ "major-faults", SOFTWARE(PAGE_FAULTS_MAJ), 1 },
	{ "context-switches", SOFTWARE(CONTEXT_SWITCHES), 11 },
	{ "cpu-migrations", SOFTWARE(CPU_MIGRATIONS), 1 },
	{ "alignment-faults", SOFTWARE(ALIGNMENT_FAULTS), 1 },
	{ "emulation-faults", SOFTWARE(EMULATION_FAULTS), 1 },
	{ "cgroup-switches", SOFTWARE(CGROUP_SWITCHES), 11 },
	{ "cpu-clock", SOFTWARE(CPU_CLOCK), 0 },
	{ "task-clock", SOFTWARE(TASK_CLOCK), 0 },
	{ "cycles", HARDWARE(CPU_CYCLES), 0 },
	{ "instructions", HARDWARE(INSTRUCTIONS), 0 },
	{ "cache-references", HARDWARE(CACHE_REFERENCES), 0 },
	{ "cache-misses", HARDWARE(CACHE_MISSES), 0 },
	{ "branches", HARDWARE(BRANCH_INSTRUCTIONS), 0 },
	{ "branch-misses", HARDWARE(BRANCH_MISSES), 0 },
	{ "bus-cycles", HARDWARE(BUS_CYCLES), 0 },
	{ "stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND), 0 },
	{ "stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND), 0 },
	{ "ref-cycles", HARDWARE(REF_CPU_CYCLES), 0 },
};

static const char *const aliases[][2] = {
	{ "faults", "page-faults" },
	{ "cs", "context-switches" },
	{ "migrations", "cpu-migrations" },
	{ "cpu-cycles", "cycles" },
	{ "branch-instructions", "branches" },
	{ "idle-cycles-frontend", "stalled-cycles-frontend" },
	{ "idle-cycles-backend", "stalled-cycles-backend" },
};

/* These are in the order of the kernel's numbers. An operation has accesses, and misses. */
static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
				      "iTLB",	   "branch",	"node" };
static const char *const operations[] = { "loads",	  "load-misses", "stores",
					  "store-misses", "prefetches",	 "prefetch-misses" };

bool event_at(unsigned int number, struct named_event *event)
{
	if (number < ARRAY_SIZE(plain)) {
		*event = plain[number];
		return true;
	}

	size_t cache = (number - ARRAY_SIZE(plain)) / ARRAY_SIZE(operations);
	size_t operation = (number - ARRAY_SIZE(plain)) % ARRAY_SIZE(operations);

	if (cache >= ARRAY_SIZE(caches))
		return false;
	*event = (struct named_event){ .type = PERF_TYPE_HW_CACHE,
				       .config = cache | operation / 2 << 8 | operation % 2 << 16 };
	snprintf(event->name, sizeof(event->name), "%s-%s", caches[cache], operations[operation]);
	return true;
}

static bool find_raw(const char *name, struct named_event *event)
{
	size_t digits = name[0] == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;

	if (!digits || digits > 16 || name[1 + digits])
		return false;
	*event = (struct named_event){ .type = PERF_TYPE_RAW,
				       .config = strtoull(name + 1, NULL, 16) };
	snprintf(event->name, sizeof(event->name), "%s", name);
	return true;
}

bool event_find(const char *name, struct named_event *event)
{
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
		name = strcmp(name, aliases[i][0]) ? name : aliases[i][1];
	for (unsigned int number = 0; event_at(number, event); number++)
		if (!strcmp(event->name, name))
			return true;
	return find_raw(name, event);
}
