/* SPDX-License-Identifier: BSD-2-Clause */
/* Named moments of a run. A profile has them in memory only: on disk they are marks_csv.h's. */
#pragma once

#include "base/vector.h"

struct mark {
	const char *name, *metadata; /* valid UTF-8, once in a list */
	uint64_t wall_time_us, steady_time_ns;
	uint64_t vm_kb, rss_kb;
	uint32_t pid, tid; /* 0, like the memory, if no program set it */
};

/* It owns the strings. A zeroed list is empty. */
typedef VECTOR(struct mark) mark_list;

void marks_deinit(mark_list *marks);

/* Copies it, with bytes that are not UTF-8 as \xNN. Returns 0 or -ENOMEM. */
int marks_add(mark_list *marks, const struct mark *mark);

/* By monotonic time. Marks of one instant keep their order. */
void marks_sort(mark_list *marks);
