// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/format/folded_write.h"

#include <errno.h>

#include "base/text.h"
#include "base/util.h"
#include "user/profile/format/folded_read.h"
#include "user/profile/format/folded_text.h"
#include "user/profile/format/format.h"
#include "user/profile/units.h"

struct line {
	uint32_t stack;
	int64_t count;
};

/* Samples that differ only in addresses or labels fold into one line. */
struct writer {
	struct paths paths;
	struct interner stacks;
	VECTOR(struct line) lines;
	VECTOR(uint32_t) stack;
	VECTOR(char) text;
	bool looks_compared; /* every leaf's name ends in a number, which reads as a second count */
};

static int fold_sample(struct writer *writer, size_t index)
{
	struct path path;
	int err = paths_get(&writer->paths, index, &path);

	err = err ?: vector_assign(&writer->stack, &path.group, path.group != NO_GROUP);
	err = err ?: vector_splice(&writer->stack, writer->stack.count, 0, path.names, path.depth);
	if (err)
		return err;

	int stack = interner_add(&writer->stacks, writer->stack.items,
				 writer->stack.count * sizeof(uint32_t));

	if (stack < 0 || ((size_t)stack == writer->lines.count &&
			  vector_push(&writer->lines, (struct line){ .stack = stack })))
		return -ENOMEM;
	writer->lines.items[stack].count += path.value;
	return 0;
}

static const uint32_t *line_names(const struct writer *writer, const struct line *line,
				  size_t *length)
{
	*length = interner_size(&writer->stacks, line->stack) / sizeof(uint32_t);
	return interner_data(&writer->stacks, line->stack);
}

static int compare_lines(const void *left, const void *right, void *context)
{
	const struct writer *writer = context;
	size_t a_length, b_length;
	const uint32_t *a = line_names(writer, left, &a_length),
		       *b = line_names(writer, right, &b_length);

	for (size_t i = 0; i < a_length && i < b_length; i++)
		if (a[i] != b[i])
			return strcmp(paths_name(&writer->paths, a[i]),
				      paths_name(&writer->paths, b[i]));
	return COMPARE(a_length, b_length);
}

/*
 * Returns how many leading bytes need escaping. A reader would trim a space, skip a byte order
 * mark, and take "#" for a comment.
 */
static size_t fragile_start(const char *name)
{
	if (starts_with(name, BYTE_ORDER_MARK))
		return strlen(BYTE_ORDER_MARK);
	return name[0] == ' ' || name[0] == '#';
}

static bool ends_in_number(const char *name)
{
	const char *space = strrchr(name, ' ');
	struct folded_count count;

	return space &&
	       !folded_parse_count((struct substring){ space + 1, strchr(space, 0) }, &count);
}

static bool looks_compared(const struct writer *writer)
{
	vector_for_each(line, &writer->lines) {
		size_t depth;
		const uint32_t *names = line_names(writer, line, &depth);

		if (line->count &&
		    (!depth || !ends_in_number(paths_name(&writer->paths, names[depth - 1]))))
			return false;
	}
	return true;
}

static void write_name(const struct writer *writer, FILE *stream, bool is_first, bool is_last)
{
	const char *name = writer->text.items, *space = NULL;

	for (size_t left = is_first ? fragile_start(name) : 0; left; left--)
		fprintf(stream, "\\x%02x", (uint8_t)*name++);
	if (is_last && (writer->looks_compared || ends_with(name, " ")))
		space = strrchr(name, ' ');
	if (space)
		fprintf(stream, "%.*s\\x20", (int)(space - name), name);
	fputs(space ? space + 1 : name, stream);
}

static int write_line(struct writer *writer, const struct line *line, FILE *stream)
{
	char count[QUANTITY_SIZE];
	size_t depth;
	const uint32_t *names = line_names(writer, line, &depth);

	if (!depth || (depth == 1 && !*paths_name(&writer->paths, names[0])))
		fputs(NAMELESS, stream);
	for (size_t i = 0; i < depth; i++) {
		const char *name = paths_name(&writer->paths, names[i]);

		if (vector_reserve(&writer->text, TEXT_ESCAPED_SIZE(strlen(name))))
			return -ENOMEM;
		text_escape(writer->text.items, writer->text.capacity, name, TEXT_FOLDED);
		if (i)
			fputc(';', stream);
		write_name(writer, stream, !i, i + 1 == depth);
	}
	fprintf(stream, " %s\n",
		format_decimal(count, line->count, unit_decimals(view_unit(writer->paths.view))));
	return stream_error(stream);
}

/* Turns a default view of CPU time into one of samples. Returns the factor for its values. */
static double count_samples(struct view *view)
{
	const struct profile *profile = view->profile;
	int samples = profile_find_sample_type(profile, "samples");

	if (view->type_is_chosen ||
	    profile_find_sample_type(profile, "cpu") != (int)view->sample_type)
		return 1;
	if (samples >= 0) {
		view->sample_type = samples;
		return 1;
	}

	double ratio =
		unit_ratio(view_unit(view), profile_string(profile, profile->period_type.unit));

	return ratio && profile->period > 0 ? ratio / (double)profile->period : 1;
}

int folded_write(FILE *stream, const struct view *given)
{
	struct view view = *given;
	double ratio = count_samples(&view);
	struct writer writer = {};
	int err = 0;

	paths_init(&writer.paths, &view, view.root);
	for (size_t i = 0; !err && i < profile_sample_count(view.profile); i++)
		err = fold_sample(&writer, i);
	vector_sort_with(&writer.lines, compare_lines, &writer);
	vector_for_each(line, &writer.lines)
		err = err ?: scale_value(&line->count, ratio);
	writer.looks_compared = looks_compared(&writer);
	vector_for_each(line, &writer.lines)
		if (!err && line->count)
			err = write_line(&writer, line, stream);

	paths_deinit(&writer.paths);
	interner_deinit(&writer.stacks);
	vector_deinit(&writer.lines);
	vector_deinit(&writer.stack);
	vector_deinit(&writer.text);
	return err;
}

const struct format folded_format = {
	.content = "folded text",
	.endings = ".folded .collapsed",
	.default_path = "stacktap.folded",
	.is_plain_text = true,
	.needs_names = true,
	.recognizes = folded_recognizes,
	.read = folded_read,
	.write = folded_write,
};
