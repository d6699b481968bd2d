// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/more_marks.h"

#include "base/log.h"

static int load(const char *path, mark_list *marks)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	struct read_error error;

	if (!file)
		return errno == ENOENT ?
			       0 :
			       log_error(-errno, "cannot read '%s' to add to it: %m", path);
	if (ungetc(getc(file), file) == EOF && !ferror(file))
		return 0;

	int err = marks_read(file, marks, &error);

	if (err && err != -ENOMEM)
		return log_error(err, "%s: %s; mend it, or leave out --marks-append", path,
				 error.text);
	return err;
}

int more_marks_check(const char *path)
{
	CLEANUP(marks_deinit) mark_list marks = {};

	return load(path, &marks);
}

/* Whether it is among the first @count of @marks, which are sorted. */
static bool has_mark(const mark_list *marks, size_t count, const struct mark *mark)
{
	const struct mark *items = marks->items;

	for (size_t at = bisect(i, count, items[i].steady_time_ns >= mark->steady_time_ns);
	     at < count && items[at].steady_time_ns == mark->steady_time_ns; at++)
		if (items[at].tid == mark->tid && !strcmp(items[at].name, mark->name))
			return true;
	return false;
}

int more_marks_write(FILE *stream, const char *path, const mark_list *more)
{
	CLEANUP(marks_deinit) mark_list marks = {};
	int err = load(path, &marks);
	size_t old = marks.count;

	marks_sort(&marks);
	vector_for_each(mark, more)
		if (!err && !has_mark(&marks, old, mark))
			err = marks_add(&marks, mark);
	marks_sort(&marks);
	return err ?: marks_write(stream, &marks);
}
