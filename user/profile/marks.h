/* SPDX-License-Identifier: BSD-2-Clause */
/* A mark is a named moment of a run. Profile files do not hold marks; marks_csv.h stores them. */
#pragma once

#include "base/vector.h"

struct mark {
	const char *name, *metadata; /* marks_add() makes them valid UTF-8 */
	uint64_t wall_time_us, steady_time_ns;
	uint64_t vm_kb, rss_kb;
	uint32_t pid, tid; /* 0, as are the sizes, for a mark from ctl */
};

/* The list owns its marks' strings. A zeroed list is empty. */
typedef VECTOR(struct mark) mark_list;

void marks_deinit(mark_list *marks);

/* Appends a copy of @mark. Bytes that are not UTF-8 become \xNN. Returns 0 or -ENOMEM. */
int marks_add(mark_list *marks, const struct mark *mark);

/* Sorts by monotonic time. Marks with equal times keep their order. */
void marks_sort(mark_list *marks);
