// SPDX-License-Identifier: BSD-2-Clause
#include "user/report/span.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/time_parse.h"
#include "user/profile/format/input.h"
#include "user/profile/format/marks_csv.h"

static int parse_marks(byte_vector *text, mark_list *marks, struct read_error *error)
{
	if (!text->count)
		return read_failure(error, "line 1: the file is empty");

	AUTO_FCLOSE FILE *stream = fmemopen(text->items, text->count, "r");

	return stream ? marks_read(stream, marks, error) : -ENOMEM;
}

int marks_load(const char *path, mark_list *marks)
{
	AUTO_VECTOR byte_vector text = {};
	struct read_error error;
	int err = input_load_text(path, &text, &error) ?: parse_marks(&text, marks, &error);

	if (err && err != -ENOMEM)
		return log_error(err, "%s: %s", strcmp(path, "-") ? path : "stdin", error.text);
	marks_sort(marks);
	return err;
}

int64_t mark_time(const struct mark *mark)
{
	return (int64_t)MIN(MAX(mark->wall_time_us, 1), INT64_MAX / 1000) * 1000;
}

/* Takes the first of that name that is later than @after, or failing that the last. */
static bool find_mark(struct span_end *end, const mark_list *marks, int64_t after)
{
	vector_for_each(mark, marks) {
		if (strcmp(mark->name, end->text) != 0)
			continue;
		end->is_mark = true;
		end->time = mark_time(mark);
		if (end->time > after)
			break;
	}
	return end->is_mark;
}

static int parse_end(const struct span *span, struct span_end *end, const mark_list *marks,
		     int64_t after)
{
	if (!end->text || find_mark(end, marks, after))
		return 0;
	end->is_offset = end->text[0] == '+' && !parse_duration(end->text + 1, &end->offset);
	if (end->is_offset ||
	    !parse_time(end->text, (int64_t)clock_ns(CLOCK_REALTIME), after, &end->time))
		return 0;
	return log_error(-EINVAL,
			 "%s%s takes a time like " TIME_EXAMPLES
			 ", +2s (from the start) or a name from --marks, not '%s'",
			 span->prefix, end == &span->from ? "from" : "to", end->text);
}

static int out_of_order(const struct span *span)
{
	return log_error(-EINVAL, "%sfrom '%s' is later than %sto '%s'", span->prefix,
			 span->from.text, span->prefix, span->to.text);
}

static int check_order(const struct span *span)
{
	return span->to.time && span->to.time < span->from.time ? out_of_order(span) : 0;
}

int span_parse(struct span *span, const mark_list *marks)
{
	span->is_peak = span->from.text && !strcmp(span->from.text, "peak") &&
			!find_mark(&span->from, marks, 0);
	if (span->is_peak)
		return span->to.text ?
			       log_error(-EINVAL, "%sfrom peak is one window; leave out %sto",
					 span->prefix, span->prefix) :
			       0;

	int err = parse_end(span, &span->from, marks, 0);

	err = err ?: parse_end(span, &span->to, marks, span->from.time);
	if (!err && span->to.is_offset && span->to.offset < span->from.offset)
		return out_of_order(span);
	return err ?: check_order(span);
}

static void place_end(struct span_end *end, int64_t start)
{
	if (end->is_offset)
		end->time = start + MIN((int64_t)end->offset, INT64_MAX - start);
}

int span_place(struct span *span, int64_t start)
{
	place_end(&span->from, MAX(start, 1));
	place_end(&span->to, MAX(start, 1));
	return check_order(span);
}

int span_copy_marks(const struct span *span, const mark_list *all, mark_list *within)
{
	vector_for_each(mark, all)
		if (mark_time(mark) >= span->from.time &&
		    mark_time(mark) <= (span->to.time ?: INT64_MAX) && marks_add(within, mark))
			return -ENOMEM;
	return 0;
}
