// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/more_marks.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/os/atomic_file.h"
#include "base/os/safe_path.h"

/*
 * The wait needs a limit: signals are blocked, and the holder could be a flock(1) that waits for
 * us.
 */
#define LOCK_STALL_TIMEOUT (60 * NSEC_PER_SEC)
#define LOCK_RETRY_US	   10000

static int load(const char *path, mark_list *marks)
{
	AUTO_CLOSE int fd = safe_path_open(path, S_IFREG, O_RDONLY | O_NONBLOCK);
	AUTO_FCLOSE FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	struct read_error error;

	if (fd == -ENOENT)
		return 0;
	if (fd < 0)
		return log_error(fd, "cannot read '%s' to add to it: %s; choose another path", path,
				 safe_path_error(fd));
	if (!file)
		return -ENOMEM;
	take_fd(&fd);
	if (ungetc(getc(file), file) == EOF && !ferror(file))
		return 0;

	int err = marks_read_to_rewrite(file, marks, &error);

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

static int write_no_marks(FILE *stream, const void *unused)
{
	(void)unused;
	return marks_write(stream, &(mark_list){});
}

static bool is_still_at(int fd, const char *path)
{
	struct stat held, named;

	return !fstat(fd, &held) && !stat(path, &named) && held.st_dev == named.st_dev &&
	       held.st_ino == named.st_ino;
}

/* Each holder replaces the file by a rename, so check that the locked file is still at @path. */
int more_marks_lock(const char *path)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + LOCK_STALL_TIMEOUT;

	atomic_file_create(path, write_no_marks, NULL);
	while (clock_ns(CLOCK_MONOTONIC) < deadline) {
		AUTO_CLOSE int fd = safe_path_open(path, S_IFREG, O_RDWR | O_NONBLOCK);
		int err = fd < 0 ? -fd : flock(fd, LOCK_EX | LOCK_NB) ? errno : 0;

		if (err && err != EWOULDBLOCK)
			return -1;
		if (!err && is_still_at(fd, path))
			return take_fd(&fd);
		usleep(LOCK_RETRY_US);
	}
	log_warning("'%s' stays locked by another process; adding to it all the same", path);
	return -1;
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
