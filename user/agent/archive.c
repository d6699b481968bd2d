// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/archive.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/atomic_file.h"
#include "base/clock.h"
#include "base/fs.h"
#include "base/safe_path.h"
#include "base/text.h"
#include "base/util.h"
#include "base/vector.h"

/* A day of 1 s windows, for a clock that was set back that far. */
#define MAX_NAMES_TRIED 86400

struct archived {
	struct window_name window;
	uint64_t size, modified;
};

typedef VECTOR(struct archived) archived_list;

static int compare_age(const void *a, const void *b)
{
	const struct window_name *left = a, *right = b;

	return COMPARE(left->sequence, right->sequence) ?: COMPARE(left->time, right->time);
}

static int open_folder(const struct file_pattern *pattern)
{
	return safe_path_open(pattern->folder[0] ? pattern->folder : ".", S_IFDIR, O_PATH);
}

/* Oldest first. Files that others could have planted would have ours pruned in their stead. */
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
								    timespec_ns(status.st_mtim) });
	}
	closedir(folder);
	vector_sort(files, compare_age);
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

	*last_sequence = files.count ? files.items[files.count - 1].window.sequence : 0;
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

static bool exceeds(uint64_t amount, uint64_t limit)
{
	return limit && amount > limit;
}

int archive_prune(const struct file_pattern *pattern, const struct retention *limits, uint64_t now,
		  struct window_name latest, uint64_t *removed)
{
	AUTO_VECTOR archived_list files = {};
	char path[FILE_PATTERN_PATH_SIZE], latest_path[FILE_PATTERN_PATH_SIZE];

	*removed = 0;
	if (!limits->files && !limits->age && !limits->bytes)
		return 0;

	AUTO_CLOSE int folder = open_folder(pattern);
	int err = folder < 0 ? folder : list_files(pattern, folder, &files);
	uint64_t count = files.count, bytes = 0;

	if (err)
		return err;
	vector_for_each(file, &files)
		bytes += file->size;
	file_pattern_expand(pattern, latest, latest_path);

	for (size_t i = 0; i + 1 < files.count; i++) {
		const struct archived *file = &files.items[i];

		if (!exceeds(count, limits->files) && !exceeds(bytes, limits->bytes) &&
		    !exceeds(now - MIN(now, file->modified), limits->age))
			continue;
		file_pattern_expand(pattern, file->window, path);
		if (!strcmp(path, latest_path))
			continue;
		if (!unlinkat(folder, base_name(path), 0))
			++*removed;
		else if (errno != ENOENT)
			err = -errno;

		/* Also if it would not go: newer files are not to pay for that. */
		count--;
		bytes -= file->size;
	}
	return err;
}
