// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/folded_read.h"

#include <ctype.h>

struct span {
	const char *start, *end;
};

struct reader {
	struct profile *profile;
	struct read_error *error;
	size_t line;
	struct interner names; /* as they are written, in the order of their locations */
	VECTOR(uint32_t) stack;
	VECTOR(char) name;
};

#define fail(reader, format, ...) \
	read_failure((reader)->error, "line %zu: " format, (reader)->line, ##__VA_ARGS__)

static bool is_blank(char byte)
{
	return byte == ' ' || byte == '\t';
}

static struct span trim(struct span span)
{
	while (span.start < span.end && is_blank(span.end[-1]))
		span.end--;
	while (span.start < span.end && is_blank(*span.start))
		span.start++;
	return span;
}

/* The byte that folded_write() has written as the \xNN at @at, or 0. Other escapes are text. */
static char escaped_byte(const char *at, const char *end)
{
	if (end - at < 4 || at[0] != '\\' || at[1] != 'x' || !isxdigit((uint8_t)at[2]) ||
	    !isxdigit((uint8_t)at[3]))
		return 0;

	long byte = strtol((char[]){ at[2], at[3], '\0' }, NULL, 16);

	return (char)(byte <= ' ' || byte == '#' || byte == ';' || byte == 0x7f ? byte : 0);
}

static int add_location(struct reader *reader, struct span name)
{
	if (vector_reserve(&reader->name, name.end - name.start + 1))
		return -ENOMEM;

	char *text = reader->name.items, *end = text;

	for (const char *at = name.start; at < name.end; end++) {
		char byte = escaped_byte(at, name.end);

		*end = (char)(byte ?: *at);
		at += byte ? strlen("\\xNN") : 1;
	}
	*end = '\0';

	int location = profile_add_location(reader->profile);

	if (location < 0)
		return location;
	return profile_add_line(reader->profile, location,
				&(struct profile_source){ .name = text, .system_name = text });
}

static int push_frame(struct reader *reader, struct span name)
{
	size_t length = name.end - name.start;

	if (reader->stack.count == MAX_STACK_DEPTH)
		return fail(reader, "the stack is deeper than the limit of %d frames",
			    MAX_STACK_DEPTH);
	if (length > MAX_TEXT_SIZE)
		return fail(reader, "a name is longer than the limit of %zu bytes", MAX_TEXT_SIZE);

	int location = interner_add(&reader->names, name.start, length);
	int err = MIN(location, 0);

	if (!err && (size_t)location == reader->profile->locations.count)
		err = add_location(reader, name);
	return err ?: vector_push(&reader->stack, location);
}

static int read_stack(struct reader *reader, struct span stack)
{
	reader->stack.count = 0;
	for (;;) {
		const char *semicolon = memrchr(stack.start, ';', stack.end - stack.start);
		int err = push_frame(reader, (struct span){ semicolon ? semicolon + 1 : stack.start,
							    stack.end });

		if (err || !semicolon)
			return err;
		stack.end = semicolon;
	}
}

/* Scripts that scale counts write "12.0" or "12.000". */
static int read_count(struct reader *reader, struct span word, int64_t *count)
{
	bool negative = *word.start == '-';
	const char *digits = word.start + negative, *at = digits;

	for (*count = 0; at < word.end && isdigit((uint8_t)*at); at++)
		if (__builtin_mul_overflow(*count, 10, count) ||
		    __builtin_add_overflow(*count, *at - '0', count))
			return fail(reader, "the count has more than 63 bits");
	if (at > digits && at < word.end && *at == '.')
		for (at++; at < word.end && *at == '0';)
			at++;
	if (at == digits || at < word.end)
		return fail(reader,
			    "it ends in '%.*s', where folded text has a whole number: main;work 12",
			    (int)MIN(word.end - word.start, 40), word.start);
	*count = negative ? -*count : *count;
	return 0;
}

static int read_line(struct reader *reader, struct span line)
{
	if (line.start == line.end ||
	    (*line.start == '#' && (line.start + 1 == line.end || is_blank(line.start[1]))))
		return 0;
	if (memchr(line.start, '\0', line.end - line.start))
		return fail(reader, "there is a NUL byte; the file is corrupt, or not folded text");

	const char *word = line.end;
	int64_t count;

	while (word > line.start && !is_blank(word[-1]))
		word--;

	int err = read_count(reader, (struct span){ word, line.end }, &count);

	if (!err && word == line.start)
		return fail(reader, "there is a count and no stack");
	err = err ?: read_stack(reader, trim((struct span){ line.start, word }));
	if (err)
		return err;

	struct profile_sample sample = { reader->stack.items, reader->stack.count,
					 .values = &count };
	int index = profile_add_sample(reader->profile, &sample);

	return index == -EOVERFLOW ? fail(reader, "the counts add up to more than 63 bits") :
				     MIN(index, 0);
}

static int read_lines(struct reader *reader, const char *at, const char *end)
{
	static const char mark[] = BYTE_ORDER_MARK;
	char ending = memchr(at, '\n', end - at) ? '\n' : '\r';
	int err = 0;

	for (reader->line = 1; !err && at < end; reader->line++) {
		struct span line = { at, memchr(at, ending, end - at) ?: end };

		at = line.end + (line.end < end);
		while (line.start < line.end && line.end[-1] == '\r')
			line.end--;

		/* Files that were joined have a mark at the start of each. */
		if (line.end - line.start >= (long)strlen(mark) &&
		    !memcmp(line.start, mark, strlen(mark)))
			line.start += strlen(mark);
		err = read_line(reader, trim(line));
	}
	return err;
}

int folded_read(const char *text, size_t size, struct profile **profile, struct read_error *error)
{
	AUTO_PROFILE struct profile *new = profile_create();
	struct reader reader = { .profile = new, .error = error };
	struct profile_value_type samples;
	int err = new ? profile_value_type(new, "samples", "count", &samples) : -ENOMEM;

	err = err ?: vector_push(&new->sample_types, samples);
	if (!err && size)
		err = read_lines(&reader, text, text + size);
	if (!err)
		*profile = TAKE(new);

	interner_deinit(&reader.names);
	vector_deinit(&reader.stack);
	vector_deinit(&reader.name);
	return err;
}
