/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How long a process's perf map was at each time. Its lines have no times, but a JIT appends one
 * before it runs the code. So a line that came after a sample does not describe that sample, even
 * if it is the last one for its address. Times are by kernel_clock_ns().
 */
#pragma once

#include "base/vector.h"
#include "user/runtime/jit/jit_files.h"

struct map_size {
	uint64_t size, earlier_size; /* the second is what the look before found, or 0 */
	uint64_t written, last_seen;
};

/* Oldest first. It is empty until a map has been found. */
typedef VECTOR(struct map_size) map_growth;

/* Notes the present size of live process @pid's map. It never waits. A failure notes nothing. */
void map_growth_look(map_growth *growth, const struct jit_files *files, uint32_t pid,
		     const struct jit_author *author);

/* The size that the first look after @time found, or JIT_LATEST if there has been none. */
uint64_t map_growth_size_at(const map_growth *growth, uint64_t time);

/* The size that the map is known to have reached by @time. A map must have been found. */
uint64_t map_growth_least_at(const map_growth *growth, uint64_t time);

/* Forgets what only times before @time need. */
void map_growth_trim(map_growth *growth, uint64_t time);
