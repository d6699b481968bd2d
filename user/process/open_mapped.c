// SPDX-License-Identifier: BSD-2-Clause
#include "user/process/open_mapped.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/util.h"

static bool is_what_kernel_saw(const struct mapped_file *file, const struct stat *status)
{
	return file->key && file->key->size == (uint64_t)status->st_size &&
	       file->key->change_time == timespec_ns(status->st_ctim);
}

/* A file that changed after it was mapped may be another build in the same inode. */
static bool changed_since_mapped(const struct backing *backing, const struct stat *status)
{
	uint64_t age = clock_ns(CLOCK_REALTIME) - timespec_ns(status->st_ctim);

	return backing->time && age < clock_ns(CLOCK_MONOTONIC) - backing->time;
}

/* Works for any file, even a deleted one, while the process lives. */
static int open_by_address(const struct mapped_file *file, const struct mapping *mapping)
{
	char path[80];
	struct stat status;

	snprintf(path, sizeof(path), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, file->tid,
		 mapping->start, mapping->end);

	AUTO_CLOSE int path_fd = open(path, O_PATH | O_CLOEXEC);

	if (path_fd < 0 || fstat(path_fd, &status))
		return -errno;
	if (!same_inode(status.st_ino, file->mapping.backing->inode) &&
	    !is_what_kernel_saw(file, &status))
		return -ENOENT;
	return reopen_regular(path_fd);
}

/* The kernel splits and merges mappings without telling us, and map_files wants exact bounds. */
static int open_by_current_address(const struct mapped_file *file)
{
	CLEANUP(mapping_set_deinit) mapping_set current = {};
	const struct backing *wanted = file->mapping.backing;

	mapping_set_read(&current, file->tid);
	vector_for_each(mapping, &current)
		if (mapping->backing->inode == wanted->inode &&
		    mapping->start < file->mapping.end && mapping->end > file->mapping.start)
			return open_by_address(file, mapping);
	return -ENOENT;
}

/* Looks up the path as process @pid would. */
static int open_by_path(const struct mapped_file *file, uint32_t pid)
{
	const struct backing *backing = file->mapping.backing;
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS };
	struct stat status;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/root", pid);

	AUTO_CLOSE int root = open(path, O_PATH | O_CLOEXEC);
	AUTO_CLOSE int path_fd =
		root < 0 ? -1 : (int)syscall(SYS_openat2, root, backing->path, &how, sizeof(how));

	if (path_fd < 0 || fstat(path_fd, &status) || !same_inode(status.st_ino, backing->inode))
		return -ENOENT;

	/* Devices differ between stat() and perf on btrfs, so in its own root the inode has to do.
	 */
	bool is_in_place = pid == file->tid || status.st_dev == backing->device;

	if (!is_what_kernel_saw(file, &status) &&
	    (!is_in_place || changed_since_mapped(backing, &status)))
		return -ENOENT;
	return reopen_regular(path_fd);
}

int open_mapped(const struct mapped_file *file)
{
	int fd = open_by_address(file, &file->mapping);
	bool refused = fd == -EPERM || fd == -EACCES || fd == -EINVAL;

	if (fd < 0)
		fd = open_by_path(file, file->tid);
	if (fd < 0 && !refused)
		fd = open_by_current_address(file);
	for (size_t i = 0; fd < 0 && i < MAX_RELATIVES && file->relatives[i]; i++)
		fd = open_by_path(file, file->relatives[i]);
	if (fd < 0)
		fd = open_by_path(file, getpid());
	return fd >= 0 ? fd : refused ? -EACCES : -ENOENT;
}
