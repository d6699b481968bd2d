/* SPDX-License-Identifier: BSD-2-Clause */
/* The span is the range of time that --from and --to select for a report. Failures are logged. */
#pragma once

#include "user/profile/sample_times.h"

struct span_end {
	const char *text; /* as the user gave it, or NULL */
	int64_t time;	  /* 0 if not given, or an offset before span_place() */
	uint64_t offset;  /* from the profile's start */
	bool is_offset, is_mark;
};

struct span {
	struct span_end from, to;
	const char *prefix; /* of its flags: "--" or "--base-" */
	bool is_peak;	    /* it stands for the busiest window, whose times are yet to be found */
	struct time_range taken; /* the time covered; set by inputs_load() */
};

/* Reads a marks file into @marks, in order. "-" is stdin. */
int marks_load(const char *path, mark_list *marks);

/* In ns since 1970, and never 0. */
int64_t mark_time(const struct mark *mark);

/* Parses the text of each end as the name of a mark, an offset or a time. */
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

/* Whether the span needs the times of single samples, so that whole files cannot answer it. */
static inline bool span_needs_times(const struct span *span)
{
	return span_has_offset(span) || span->from.is_mark || span->to.is_mark;
}
