/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A past label is one that a program puts on a range of time that has already gone by. This works
 * out which past labels each tick of the timeline gets. If two have the same key, a thread's label
 * wins over its process's, and otherwise the later call wins.
 */
#pragma once

#include "base/interner.h"
#include "user/capture/collect/timeline.h"

/* The most keys that past labels can put on one sample. */
#define MAX_PAST_KEYS 16

/* The most labels of one thread or process that can cover one sample. It bounds the work. */
#define MAX_PAST_OVERLAP 64

struct past_label {
	uint64_t from, to; /* inclusive */
	uint32_t owner;	   /* a tid or a pid */
	bool is_for_thread;
	uint32_t key, value; /* numbers that stand for the strings */
};

/* In the order of the calls. */
typedef VECTOR(struct past_label) past_label_list;

/*
 * Sets each tick's ->past to an entry in @sets, which starts out empty. An entry is an array of
 * uint32_t indexes into @labels. This reorders @ticks. Returns how many labels the limits above
 * have kept off some tick, or -ENOMEM.
 */
int past_labels_assign(const past_label_list *labels, tick_list *ticks, struct interner *sets);
