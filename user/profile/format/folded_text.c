// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/format/folded_text.h"

#include <ctype.h>

static bool is_blank(char byte)
{
	return byte == ' ' || byte == '\t';
}

static struct slice trim(struct slice slice)
{
	while (slice.start < slice.end && (is_blank(slice.end[-1]) || slice.end[-1] == '\r'))
		slice.end--;
	while (slice.start < slice.end && is_blank(*slice.start))
		slice.start++;
	return slice;
}

struct folded_lines folded_lines_of(const char *text, size_t size)
{
	return (struct folded_lines){ { text, text + size },
				      .ending = memchr(text, '\n', size) ? '\n' : '\r' };
}

bool folded_next_line(struct folded_lines *lines, struct slice *line)
{
	static const char mark[] = BYTE_ORDER_MARK;
	struct slice *rest = &lines->rest;

	if (rest->start == rest->end)
		return false;
	*line = (struct slice){ rest->start,
				memchr(rest->start, lines->ending, slice_length(*rest)) ?:
											  rest->end };
	rest->start = line->end + (line->end < rest->end);
	lines->number++;

	/* Files that were joined have a mark at the start of each. */
	if (slice_length(*line) >= strlen(mark) && !memcmp(line->start, mark, strlen(mark)))
		line->start += strlen(mark);
	*line = trim(*line);
	if (slice_length(*line) && *line->start == '#' &&
	    (slice_length(*line) == 1 || is_blank(line->start[1])))
		line->end = line->start;
	return true;
}

struct slice folded_take_word(struct slice *line)
{
	struct slice word = { line->end, line->end };

	while (word.start > line->start && !is_blank(word.start[-1]))
		word.start--;
	*line = trim((struct slice){ line->start, word.start });
	return word;
}

bool folded_take_frame(struct slice *stack, struct slice *frame)
{
	const char *semicolon = memrchr(stack->start, ';', slice_length(*stack));

	*frame = (struct slice){ semicolon ? semicolon + 1 : stack->start, stack->end };
	stack->end = semicolon ?: stack->start;
	return semicolon;
}

int folded_parse_count(struct slice word, struct folded_count *count)
{
	*count = (struct folded_count){ .is_negative = slice_length(word) && *word.start == '-' };

	const char *digits = word.start + count->is_negative, *at = digits;

	for (; at < word.end && isdigit((uint8_t)*at); at++)
		if (__builtin_mul_overflow(count->whole, 10, &count->whole) ||
		    __builtin_add_overflow(count->whole, *at - '0', &count->whole))
			return -ERANGE;
	if (at == digits || (at < word.end && *at++ != '.'))
		return -EINVAL;

	/* In tenths of a billionth, for rounding. */
	int64_t fraction = 0;

	for (int64_t place = 1000000000; at < word.end && isdigit((uint8_t)*at); place /= 10)
		fraction += (*at++ - '0') * place;
	count->billionths = (fraction + 5) / 10;
	return at == word.end ? 0 : -EINVAL;
}

bool folded_take_count(struct slice *line, struct folded_count *count)
{
	struct slice rest = *line;

	if (folded_parse_count(folded_take_word(&rest), count) || count->is_negative ||
	    !slice_length(rest))
		return false;
	*line = rest;
	return true;
}
