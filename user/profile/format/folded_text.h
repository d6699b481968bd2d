/* SPDX-License-Identifier: BSD-2-Clause */
/* Splits folded text into lines, frames and counts. The results point into the text. */
#pragma once

#include "user/profile/format/reading.h"

struct substring {
	const char *start, *end;
};

struct folded_lines {
	struct substring rest;
	char ending;
	size_t number; /* of the line that was last taken, from 1 */
};

struct folded_count {
	bool is_negative;
	int64_t whole;
	int64_t billionths; /* further decimals are the noise of floating point */
};

struct folded_lines folded_lines_of(const char *text, size_t size);

/*
 * Sets *@line to the next line, trimmed. A comment gives an empty line. Returns false at the end.
 */
bool folded_next_line(struct folded_lines *lines, struct substring *line);

/*
 * These remove the last word of a line, or the last frame of a stack. folded_take_frame() returns
 * false if that was the only frame.
 */
struct substring folded_take_word(struct substring *line);
bool folded_take_frame(struct substring *stack, struct substring *frame);

/* Reads "12", "-3" or "12.5". Returns 0, -EINVAL, or -ERANGE past 63 bits. */
int folded_parse_count(struct substring word, struct folded_count *count);

/* Takes a last word that could be a count in a comparison, unless it is all that @line has. */
bool folded_take_count(struct substring *line, struct folded_count *count);

static inline size_t substring_length(struct substring text)
{
	return text.end - text.start;
}
