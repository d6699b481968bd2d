// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/archive.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/hashmap.h"
#include "base/os/atomic_file.h"
#include "base/os/safe_path.h"
#include "base/text.h"
#include "base/util.h"

/* Enough to get past a day of 1 s windows, if the clock was set back that far. */
#define MAX_NAMES_TRIED 86400

/* A file server's clock may be this far ahead of ours without being wrong. */
#define MAX_SKEW (60 * NSEC_PER_SEC)

/* A machine is often off for a night, while a clock that is wrong is mostly wrong by far more. */
#define USUAL_DOWNTIME (86400 * NSEC_PER_SEC)

/* Oldest first. A file dated in the future was written before this run, at an unknown time. */
enum origin {
	FROM_THE_FUTURE,
	FROM_EARLIER_RUN,
	FROM_THIS_RUN,
};

struct archived {
	struct window_name window;
	uint64_t size, written;
	enum origin origin;
	uint64_t changed; /* st_ctime, which cannot be backdated */
};

typedef VECTOR(struct archived) archived_list;

static int compare_age(const void *a, const void *b)
{
	const struct archived *left = a, *right = b;
	int order = COMPARE(left->window.sequence, right->window.sequence);

	order = order ?: COMPARE(left->origin, right->origin);
	order = order ?: COMPARE(left->written, right->written);
	return order ?: COMPARE(left->window.time, right->window.time);
}

static int open_folder(const struct file_pattern *pattern)
{
	return safe_path_open(pattern->folder[0] ? pattern->folder : ".", S_IFDIR, O_PATH);
}

/* Skips other users' files in a shared folder. If those counted, they could push ours out. */
static int list_files(const struct file_pattern *pattern, int fd, archived_list *files)
{
	struct stat parent;
	DIR *folder = fstat(fd, &parent) ? NULL : opendir(fd_path(fd).text);
	int err = 0;

	if (!folder)
		return -errno;
	for (const struct dirent *entry; !err && (entry = readdir(folder));) {
		struct window_name window;
		struct stat status;

		if (file_pattern_match(pattern, entry->d_name, &window) &&
		    !fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
		    S_ISREG(status.st_mode) && !file_is_foreign(&parent, &status))
			err = vector_push(files, (struct archived){ window, status.st_size,
								    timespec_ns(status.st_mtim),
								    FROM_EARLIER_RUN,
								    timespec_ns(status.st_ctim) });
	}
	closedir(folder);
	return err;
}

static int write_nothing(FILE *stream, const void *data)
{
	(void)stream, (void)data;
	return -ECANCELED;
}

int archive_inspect(const struct file_pattern *pattern, uint64_t *last_sequence)
{
	AUTO_VECTOR archived_list files = {};
	AUTO_CLOSE int folder = open_folder(pattern);
	int err = folder < 0 ? folder : list_files(pattern, folder, &files);

	*last_sequence = 0;
	vector_for_each(file, &files)
		*last_sequence = MAX(*last_sequence, file->window.sequence);
	if (!err)
		err = archive_add(pattern, &(struct window_name){ *last_sequence + 1, time(NULL) },
				  write_nothing, NULL);
	return err == -ECANCELED ? 0 : err;
}

int archive_add(const struct file_pattern *pattern, struct window_name *window,
		int (*write)(FILE *stream, const void *data), const void *data)
{
	for (int tried = 0; tried < MAX_NAMES_TRIED; tried++) {
		char path[FILE_PATTERN_PATH_SIZE];

		file_pattern_expand(pattern, *window, path);

		int err = atomic_file_create(path, write, data);

		if (err != -EEXIST)
			return err;
		if (pattern->has_sequence)
			window->sequence++;
		else
			window->time++;
	}
	return -EEXIST;
}

static int sort_by_writing(archived_list *files, const struct archive_history *history,
			   uint64_t now)
{
	CLEANUP(hashmap_deinit) struct hashmap own = {};

	vector_for_each(file, &history->files)
		if (hashmap_put(&own, file->modified, file->written) == -ENOMEM)
			return -ENOMEM;
	vector_for_each(file, files) {
		const struct hashmap_entry *known = hashmap_find(&own, file->written);

		if (known) {
			file->origin = FROM_THIS_RUN;
			file->written = known->number;
		} else if (file->written > now + MAX_SKEW) {
			file->origin = FROM_THE_FUTURE;
		}
	}
	vector_sort(files, compare_age);
	return 0;
}

/*
 * A gap between two files, or between the last one and our start, is either a time when no agent
 * ran or a clock that jumped ahead. We cannot tell which, so the longest gap since a file was
 * written does not count toward its age. The others do, or files from short runs would never go.
 * So does a gap that is shorter than both @max_age and USUAL_DOWNTIME, or than MAX_SKEW.
 *
 * A file that was put in the folder after our start, as by cp -p, has no gap to account for, and
 * keeps the age that its date gives it.
 */
static void date_earlier_files(archived_list *files, uint64_t began, uint64_t max_age)
{
	uint64_t next = began, longest_gap = 0;
	uint64_t believed = MAX(MIN(max_age, USUAL_DOWNTIME), MAX_SKEW);

	for (size_t i = files->count; i--;) {
		struct archived *file = &files->items[i];

		if (file->origin == FROM_THE_FUTURE) {
			file->written = began;
		} else if (file->origin == FROM_EARLIER_RUN &&
			   MAX(file->written, file->changed) < began) {
			uint64_t gap = next - MIN(next, file->written);

			if (gap > believed)
				longest_gap = MAX(longest_gap, gap);
			next -= gap;
			file->written = MIN(file->written + longest_gap, began);
		}
	}
}

static bool exceeds(uint64_t amount, uint64_t limit)
{
	return limit && amount > limit;
}

int archive_prune(const struct file_pattern *pattern, const struct retention *limits,
		  const struct archive_history *history, uint64_t now, struct pruning *pruning)
{
	AUTO_VECTOR archived_list files = {};
	char path[FILE_PATTERN_PATH_SIZE];

	/* Without limits, nothing needs to be remembered. */
	if (!limits->files && !limits->age && !limits->bytes) {
		pruning->oldest_own = now;
		return 0;
	}

	AUTO_CLOSE int folder = open_folder(pattern);
	int err = folder < 0 ? folder : list_files(pattern, folder, &files);
	uint64_t count = files.count, bytes = 0;

	err = err ?: sort_by_writing(&files, history, now);
	if (err)
		return err;
	date_earlier_files(&files, history->began, limits->age);
	vector_for_each(file, &files)
		bytes += file->size;
	pruning->oldest_own = now;

	for (size_t i = 0; i < files.count; i++) {
		const struct archived *file = &files.items[i];
		bool is_due = exceeds(count, limits->files) || exceeds(bytes, limits->bytes) ||
			      exceeds(now - MIN(now, file->written), limits->age);

		if (!is_due || i + 1 == files.count) {
			if (file->origin == FROM_THIS_RUN)
				pruning->oldest_own = MIN(pruning->oldest_own, file->written);
			continue;
		}
		file_pattern_expand(pattern, file->window, path);
		if (!unlinkat(folder, base_name(path), 0))
			pruning->removed++;
		else if (errno != ENOENT)
			err = -errno;

		/*
		 * Count it as gone even if unlinkat() failed, or a newer file would be removed
		 * instead.
		 */
		count--;
		bytes -= file->size;
	}
	return err;
}
