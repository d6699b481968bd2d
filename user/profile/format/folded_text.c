// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/format/folded_text.h"

#include <ctype.h>

static bool is_blank(char byte)
{
	return byte == ' ' || byte == '\t';
}

static struct substring trim(struct substring text)
{
	while (text.start < text.end && (is_blank(text.end[-1]) || text.end[-1] == '\r'))
		text.end--;
	while (text.start < text.end && is_blank(*text.start))
		text.start++;
	return text;
}

struct folded_lines folded_lines_of(const char *text, size_t size)
{
	return (struct folded_lines){ { text, text + size },
				      .ending = memchr(text, '\n', size) ? '\n' : '\r' };
}

bool folded_next_line(struct folded_lines *lines, struct substring *line)
{
	static const char mark[] = BYTE_ORDER_MARK;
	struct substring *rest = &lines->rest;

	if (rest->start == rest->end)
		return false;
	*line = (struct substring){ rest->start,
				    memchr(rest->start, lines->ending, substring_length(*rest)) ?:
					    rest->end };
	rest->start = line->end + (line->end < rest->end);
	lines->number++;

	/* Concatenated files can have a byte order mark at the start of any line. */
	if (substring_length(*line) >= strlen(mark) && !memcmp(line->start, mark, strlen(mark)))
		line->start += strlen(mark);
	*line = trim(*line);
	if (substring_length(*line) && *line->start == '#' &&
	    (substring_length(*line) == 1 || is_blank(line->start[1])))
		line->end = line->start;
	return true;
}

struct substring folded_take_word(struct substring *line)
{
	struct substring word = { line->end, line->end };

	while (word.start > line->start && !is_blank(word.start[-1]))
		word.start--;
	*line = trim((struct substring){ line->start, word.start });
	return word;
}

bool folded_take_frame(struct substring *stack, struct substring *frame)
{
	const char *semicolon = memrchr(stack->start, ';', substring_length(*stack));

	*frame = (struct substring){ semicolon ? semicolon + 1 : stack->start, stack->end };
	stack->end = semicolon ?: stack->start;
	return semicolon;
}

int folded_parse_count(struct substring word, struct folded_count *count)
{
	*count = (struct folded_count){ .is_negative =
						substring_length(word) && *word.start == '-' };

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

bool folded_take_count(struct substring *line, struct folded_count *count)
{
	struct substring rest = *line;

	if (folded_parse_count(folded_take_word(&rest), count) || count->is_negative ||
	    !substring_length(rest))
		return false;
	*line = rest;
	return true;
}
