/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Which of the labels that programs have put on ranges of time each tick gets. For one key, a
 * thread's wins over its process's, and otherwise the later call does.
 */
#pragma once

#include "base/interner.h"
#include "user/capture/collect/timeline.h"

/* On one sample. */
#define MAX_PAST_KEYS 16

/* Of one thread, or one process, that cover one sample. This bounds the work for each. */
#define MAX_PAST_OVERLAP 64

struct past_label {
	uint64_t from, to; /* both are within it */
	uint32_t owner;	   /* a tid or a pid */
	bool is_threads;
	uint32_t key, value; /* numbers that stand for the strings */
};

/* In the order of the calls. */
typedef VECTOR(struct past_label) past_label_list;

/*
 * Sets each tick's ->past to an entry that it adds to @sets, which starts out empty: an array of
 * uint32_t indexes in @labels. It reorders @ticks. Returns how many labels are missing from some
 * tick for these limits, or -ENOMEM.
 */
int past_labels_assign(const past_label_list *labels, tick_list *ticks, struct interner *sets);
