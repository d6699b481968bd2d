// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/format/folded_read.h"

#include <ctype.h>
#include <fnmatch.h>

#include "user/profile/compare.h"
#include "user/profile/format/folded_survey.h"
#include "user/profile/units.h"

/* pprof has a byte below 9 (tab) within its first few bytes, and text has none. */
#define SNIFF_SIZE 512

/* The first lines of pprof's old text formats. Some of them would pass for folded text. */
static const char *const old_headings[] = {
	"--- +([a-z])z *---*",
	"--- @(mutex|contention):*",
	"heap profile: *@*",
	"+([!; ]) profile: total +([0-9])",
};

struct reader {
	struct profile *profile;
	struct read_error *error;
	struct folded_lines lines;
	struct folded_layout layout;
	struct profile_label base; /* in a comparison */
	struct interner names;	   /* as they are written, in the order of their locations */
	VECTOR(uint32_t) stack;
	VECTOR(char) name;
};

#define fail(reader, format, ...) \
	read_failure((reader)->error, "line %zu: " format, (reader)->lines.number, ##__VA_ARGS__)

/* The byte that folded_write() has written as the \xNN at @at, or 0. Other escapes are text. */
static char escaped_byte(const char *at, const char *end)
{
	if (end - at < 4 || at[0] != '\\' || at[1] != 'x' || !isxdigit((uint8_t)at[2]) ||
	    !isxdigit((uint8_t)at[3]))
		return 0;

	long byte = strtol((char[]){ at[2], at[3], '\0' }, NULL, 16);

	return (char)(byte <= ' ' || byte == '#' || byte == ';' || byte == 0x7f ? byte : 0);
}

static int add_location(struct reader *reader, struct substring name)
{
	if (vector_reserve(&reader->name, substring_length(name) + 1))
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
				&(struct profile_source){ .name = text, .system_name = "" });
}

static int push_frame(struct reader *reader, struct substring name)
{
	size_t length = substring_length(name);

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

static int read_stack(struct reader *reader, struct substring stack)
{
	int err = 0;

	reader->stack.count = 0;
	for (bool more = true; !err && more;) {
		struct substring frame;

		more = folded_take_frame(&stack, &frame);
		err = push_frame(reader, frame);
	}
	return err;
}

/* Takes the last word off @line. */
static int read_count(struct reader *reader, struct substring *line, int64_t *value)
{
	struct substring word = folded_take_word(line);
	struct folded_count count;
	int err = folded_parse_count(word, &count);

	if (err == -EINVAL)
		return fail(reader,
			    "it ends in '%.*s', where folded text has a count: main;work 12",
			    (int)MIN(substring_length(word), 40), word.start);
	if (!err && !substring_length(*line))
		return fail(reader, "there is a count and no stack");

	int64_t one = power_of_ten(reader->layout.decimals), step = power_of_ten(9) / one;

	if (err || __builtin_mul_overflow(count.whole, one, value) ||
	    __builtin_add_overflow(*value, (count.billionths + step / 2) / step, value))
		return fail(reader, "the count has more than 63 bits");
	*value = count.is_negative ? -*value : *value;
	return 0;
}

static int add_sample(struct reader *reader, int64_t value, bool is_base)
{
	struct profile_sample sample = { reader->stack.items, reader->stack.count, &reader->base,
					 is_base, &value };
	int index = profile_add_sample(reader->profile, &sample);

	return index == -EOVERFLOW ? fail(reader, "the counts add up to more than 63 bits") :
				     MIN(index, 0);
}

static int read_line(struct reader *reader, struct substring line)
{
	if (memchr(line.start, '\0', substring_length(line)))
		return fail(reader, "there is a NUL byte; the file is corrupt, or not folded text");

	int64_t count, before = 0;
	int err = read_count(reader, &line, &count);

	if (!err && reader->layout.is_comparison)
		err = read_count(reader, &line, &before);
	err = err ?: read_stack(reader, line);
	err = err ?: add_sample(reader, count, false);
	return err || !before ? err : add_sample(reader, -before, true);
}

static int add_header(struct reader *reader)
{
	struct profile *profile = reader->profile;
	struct profile_value_type samples;
	int err = profile_value_type(profile, "samples", unit_of_counts(reader->layout.decimals),
				     &samples);

	if (!err && reader->layout.is_comparison)
		err = profile_base_label(profile, &reader->base);
	return err ?: vector_push(&profile->sample_types, samples);
}

bool folded_recognizes(const void *data, size_t size)
{
	for (size_t i = 0; i < MIN(size, SNIFF_SIZE); i++)
		if (((const uint8_t *)data)[i] < '\t')
			return false;
	return true;
}

static int refuse_old_formats(const char *text, size_t size, struct read_error *error)
{
	struct folded_lines lines = folded_lines_of(text, MIN(size, 4 * KIB));
	struct substring first = { text, text };
	char heading[128];

	while (folded_next_line(&lines, &first) && !substring_length(first))
		continue;
	snprintf(heading, sizeof(heading), "%.*s", (int)substring_length(first), first.start);
	for (size_t i = 0; i < ARRAY_SIZE(old_headings); i++)
		if (!fnmatch(old_headings[i], heading, FNM_EXTMATCH))
			return read_failure(error, "line %zu: this is " OLD_FORMAT, lines.number);
	return 0;
}

int folded_read(const void *data, size_t size, size_t stored, struct profile **profile,
		struct read_error *error)
{
	const char *text = data ?: "";
	AUTO_PROFILE struct profile *new = profile_create();
	struct reader reader = { new, error, .lines = folded_lines_of(text, size) };
	int err = new ? refuse_old_formats(text, size, error) : -ENOMEM;

	err = err ?: folded_survey(reader.lines, stored, &reader.layout, error);
	err = err ?: add_header(&reader);
	for (struct substring line; !err && folded_next_line(&reader.lines, &line);)
		err = substring_length(line) ? read_line(&reader, line) : 0;
	if (!err)
		*profile = TAKE(new);

	interner_deinit(&reader.names);
	vector_deinit(&reader.stack);
	vector_deinit(&reader.name);
	return err;
}
