/* SPDX-License-Identifier: BSD-2-Clause */
/* --marks, --from and --to: the part of time that a report is about. Failures are reported. */
#pragma once

#include "user/profile/sample_times.h"

struct span_end {
	const char *text; /* as the user gave it, or NULL */
	int64_t time;	  /* 0 while it is open, or an offset that is not yet placed */
	uint64_t offset;  /* from the profile's start */
	bool is_offset, is_mark;
};

struct span {
	struct span_end from, to;
	struct time_range taken; /* by inputs_load(), if either end is given */
};

/* Reads a marks file into @marks, in order. "-" is stdin. */
int marks_load(const char *path, mark_list *marks);

/* In ns since 1970, and never 0. */
int64_t mark_time(const struct mark *mark);

/* Reads the ends' texts. */
int span_parse(struct span *span, const mark_list *marks);

/* Turns offsets into times, now that the start is known. */
int span_place(struct span *span, int64_t start);

/* Copies the marks from that time, both ends included. Returns 0 or -ENOMEM. */
int span_copy_marks(const struct span *span, const mark_list *all, mark_list *within);

static inline struct time_range span_range(const struct span *span)
{
	return (struct time_range){ span->from.time, span->to.time };
}

static inline bool span_is_given(const struct span *span)
{
	return span->from.text || span->to.text;
}

static inline bool span_has_offset(const struct span *span)
{
	return span->from.is_offset || span->to.is_offset;
}

/* Whether whole files would be no answer. */
static inline bool span_needs_times(const struct span *span)
{
	return span_has_offset(span) || span->from.is_mark || span->to.is_mark;
}
