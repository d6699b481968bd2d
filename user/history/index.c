// SPDX-License-Identifier: BSD-2-Clause
#include "user/history/index.h"

#include <dirent.h>
#include <fcntl.h>

#include "base/os/safe_path.h"
#include "base/text.h"

/* A year of one-minute windows takes about this much. */
#define MAX_INDEX_SIZE (256 * MIB)

/* The index is checked for dead lines each time that it has grown by this, or by an eighth. */
#define TIDY_STEP (64 * KIB)

#define LEAST_INDEXED_FILES 64

#define DRAFT_NAME INDEX_NAME ".new"

static int open_folder(const char *folder)
{
	return safe_path_open(*folder ? folder : ".", S_IFDIR, O_RDONLY);
}

/* The index belongs to its folder's owner, who has to be a user that we trust. */
static int open_index(int folder, const char *name, int flags)
{
	struct stat place, file;

	if (fstat(folder, &place) || (place.st_uid != geteuid() && place.st_uid != sudo_uid()))
		return -1;

	AUTO_CLOSE int fd =
		openat(folder, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | O_NOCTTY, 0600);

	if (fd < 0 || fstat(fd, &file) || !S_ISREG(file.st_mode) || file.st_nlink != 1 ||
	    (size_t)file.st_size > MAX_INDEX_SIZE)
		return -1;
	if (file.st_uid != place.st_uid &&
	    (file.st_uid != geteuid() || fchown(fd, place.st_uid, place.st_gid)))
		return -1;
	return take_fd(&fd);
}

static json_t *read_lines(int folder, size_t *count)
{
	AUTO_CLOSE int fd = open_index(folder, INDEX_NAME, O_RDONLY);
	AUTO_FCLOSE FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");
	AUTO_FREE char *text = NULL;
	json_t *lines = json_object();
	size_t room = 0;

	if (stream)
		take_fd(&fd);
	for (*count = 0; stream && getline(&text, &room, stream) > 0; ++*count) {
		json_auto_t *line = json_loads(text, 0, NULL);

		json_object_set(lines, json_string_value(json_object_get(line, "name")), line);
	}
	return lines;
}

json_t *index_read(const char *folder)
{
	AUTO_CLOSE int fd = open_folder(folder);

	return read_lines(fd, &(size_t){ 0 });
}

/* The newline comes first, so that a line which was cut short spoils no other. */
static ssize_t put_line(int fd, const json_t *line)
{
	AUTO_FREE char *json = json_dumps(line, JSON_COMPACT);
	AUTO_FREE char *text = json ? format_text("\n%s", json) : NULL;

	return text ? write(fd, text, strlen(text)) : -1;
}

static void tidy(int folder)
{
	size_t count;
	json_auto_t *lines = read_lines(folder, &count);
	const char *name;
	json_t *line;
	void *next;

	json_object_foreach_safe(lines, next, name,
				 line) if (faccessat(folder, name, F_OK, AT_SYMLINK_NOFOLLOW))
		json_object_del(lines, name);
	if (4 * json_object_size(lines) > 3 * count)
		return;

	AUTO_CLOSE int fd = open_index(folder, DRAFT_NAME, O_WRONLY | O_CREAT);

	if (fd < 0 || ftruncate(fd, 0))
		return;
	json_object_foreach(lines, name, line) put_line(fd, line);
	renameat(folder, DRAFT_NAME, folder, INDEX_NAME);
}

static void append(int folder, const struct window *window)
{
	AUTO_CLOSE int fd = open_index(folder, INDEX_NAME, O_WRONLY | O_APPEND | O_CREAT);
	ssize_t length = fd < 0 ? -1 : put_line(fd, window->json);
	off_t size = length > 0 ? lseek(fd, 0, SEEK_CUR) : 0, step = TIDY_STEP;

	while (8 * step < size)
		step *= 2;
	if (size > 0 && size % step < length)
		tidy(folder);
}

void index_append(const char *folder, const struct window *window)
{
	AUTO_CLOSE int fd = open_folder(folder);

	append(fd, window);
}

bool index_is_worthwhile(const char *folder)
{
	DIR *entries = opendir(*folder ? folder : ".");
	size_t count = 0;

	for (const struct dirent *entry;
	     entries && count < LEAST_INDEXED_FILES && (entry = readdir(entries));)
		count += entry->d_name[0] != '.';
	if (entries)
		closedir(entries);
	return count == LEAST_INDEXED_FILES;
}

void index_note(const char *folder, const char *path, const struct profile *profile)
{
	CLEANUP(window_deinit) struct window window = {};
	struct stat status;

	if (index_is_worthwhile(folder) && !lstat(path, &status) &&
	    !window_summarize(&window, profile, profile_default_sample_type(profile),
			      base_name(path), &status))
		index_append(folder, &window);
}
