/* SPDX-License-Identifier: BSD-2-Clause */
/* Folded text as lines, frames and counts, before anything is made of them. */
#pragma once

#include "user/profile/format/reading.h"

struct slice {
	const char *start, *end;
};

struct folded_lines {
	struct slice rest;
	char ending;
	size_t number; /* of the line that was last taken, from 1 */
};

struct folded_count {
	bool is_negative;
	int64_t whole;
	int64_t billionths; /* further decimals are the noise of floating point */
};

struct folded_lines folded_lines_of(const char *text, size_t size);

/* Takes the next line, trimmed. That is empty for a comment. Returns false at the end. */
bool folded_next_line(struct folded_lines *lines, struct slice *line);

/* These take the end off a line or a stack. The second returns false if nothing is left. */
struct slice folded_take_word(struct slice *line);
bool folded_take_frame(struct slice *stack, struct slice *frame);

/* Reads "12", "-3" or "12.5". Returns 0, -EINVAL, or -ERANGE past 63 bits. */
int folded_parse_count(struct slice word, struct folded_count *count);

/* Takes a last word that could be a count in a comparison, unless it is all that @line has. */
bool folded_take_count(struct slice *line, struct folded_count *count);

static inline size_t slice_length(struct slice slice)
{
	return slice.end - slice.start;
}
