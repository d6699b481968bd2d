// SPDX-License-Identifier: BSD-2-Clause
#include "base/fs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/shortage.h"
#include "base/text.h"
#include "base/util.h"

int read_text(char *text, size_t size, const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, path_format);
	vsnprintf(path, sizeof(path), path_format, arguments);
	va_end(arguments);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);

	if (length < 0)
		return shortage_note(-errno);
	text[length - (length && text[length - 1] == '\n')] = '\0';
	return 0;
}

int read_field(const char *path, const char *key, int base, long long *value)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	if (!file)
		return shortage_note(-errno);
	while (getline(&line, &size, file) > 0) {
		if (starts_with(line, key)) {
			*value = strtoll(line + strlen(key), NULL, base);
			return 0;
		}
	}
	return feof(file) ? -ENODATA : shortage_note(-errno);
}

int read_at(int fd, void *data, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t length =
			pread(fd, (char *)data + done, size - done, (off_t)(offset + done));

		if (length <= 0)
			return length ? -errno : -ENODATA;
		done += length;
	}
	return 0;
}

struct fd_path fd_path(int fd)
{
	struct fd_path path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}

int reopen_regular(int path_fd)
{
	struct stat status;

	if (fstat(path_fd, &status))
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -EINVAL;

	/* O_NONBLOCK: do not wait for the holder of a lease. */
	int fd = open(fd_path(path_fd).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd < 0 ? shortage_note(-errno) : fd;
}

int open_path_in(int root, const char *path, uint64_t resolve_flags)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = resolve_flags | (root < 0 ? 0 : RESOLVE_IN_ROOT) };
	int fd = (int)syscall(SYS_openat2, root < 0 ? AT_FDCWD : root, path, &how, sizeof(how));

	return fd < 0 ? shortage_note(-errno) : fd;
}

int open_regular_in(int root, const char *path)
{
	AUTO_CLOSE int path_fd = open_path_in(root, path, RESOLVE_NO_MAGICLINKS);

	return path_fd < 0 ? path_fd : reopen_regular(path_fd);
}

int open_regular(const char *path)
{
	return open_regular_in(-1, path);
}
