// SPDX-License-Identifier: BSD-2-Clause
#include "user/process/open_mapped.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <linux/sched.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/shortage.h"
#include "base/util.h"
#include "user/process/file_ref.h"

/* A lookup in the cache alone also fails if it races with a mount or a rename anywhere. */
#define LOOKUP_TRIES 8

/* A job that has to share a CPU with us still gets a tenth of it, however much work we have. */
#define READER_NICE (-10)

/* From Linux 6.12, a task with the shortest time slice runs first when it wakes. */
#define READER_SLICE_NS 100000

void raise_reader_priority(void)
{
	/* This is struct sched_attr, which the C library declares only from glibc 2.41. */
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} attr = { sizeof(attr), SCHED_OTHER, SCHED_FLAG_RESET_ON_FORK,
		   .runtime = READER_SLICE_NS };

	if (sched_getscheduler(0) == SCHED_OTHER && !getpriority(PRIO_PROCESS, 0) &&
	    !syscall(SYS_sched_setattr, 0, &attr, 0))
		setpriority(PRIO_PROCESS, 0, READER_NICE);
}

static bool is_what_kernel_saw(const struct mapped_file *file, const struct file_key *key)
{
	return file->key && file->key->size == key->size &&
	       file->key->change_time == key->change_time;
}

/*
 * Whether the file timestamp @time is later than the mapping. A timestamp in the future does not
 * count, since a file server's clock can differ from ours.
 */
static bool is_since_mapped(const struct backing *backing, uint64_t time)
{
	return clock_ns(CLOCK_REALTIME) - time < kernel_clock_ns() - backing->seen;
}

/* An inode that has changed since it was mapped may hold another build, unless it was deleted. */
static bool is_unchanged(const struct mapped_file *file, const struct file_status *status)
{
	const struct backing *backing = file->mapping.backing;

	if (!same_inode(status->key.inode, backing->inode))
		return false;
	if (file->may_have_grown || !is_since_mapped(backing, status->key.change_time))
		return true;
	return !status->links && !is_since_mapped(backing, status->born) &&
	       !is_since_mapped(backing, status->modified);
}

int open_root(uint32_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/root", pid);

	int fd = open(path, O_PATH | O_CLOEXEC);

	if (fd < 0)
		shortage_note(-errno);
	return fd;
}

int open_cached(int root, const char *path)
{
	int fd = -EAGAIN;

	for (int i = 0; fd == -EAGAIN && i < LOOKUP_TRIES; i++)
		fd = open_path_in(root, path, RESOLVE_NO_SYMLINKS | RESOLVE_CACHED);
	return fd;
}

struct map_file_path {
	char text[80];
};

static struct map_file_path map_file_path(uint32_t pid, const struct mapping *mapping)
{
	struct map_file_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid,
		 mapping->start, mapping->end);
	return path;
}

/* Works for any file, even a deleted one, while the process lives. */
static int open_by_address(const struct mapped_file *file, const struct mapping *mapping)
{
	struct file_status status;
	AUTO_CLOSE int fd = open(map_file_path(file->tid, mapping).text, O_PATH | O_CLOEXEC);

	if (fd < 0)
		shortage_note(-errno);
	if (fd < 0 || file_status(fd, &status))
		return errno == EPERM || errno == EACCES ? -EACCES : -ENOENT;
	if (!is_unchanged(file, &status) && !is_what_kernel_saw(file, &status.key))
		return -ENOENT;
	return S_ISREG(status.mode) ? take_fd(&fd) : -EACCES;
}

/* The kernel splits and merges mappings without telling us, and map_files wants exact bounds. */
static const struct mapping *find_current(uint32_t pid, const struct mapping *wanted,
					  mapping_set *current)
{
	mapping_set_read(current, pid);
	vector_for_each(mapping, current)
		if (mapping->backing->inode == wanted->backing->inode &&
		    mapping->start < wanted->end && mapping->end > wanted->start)
			return mapping;
	return NULL;
}

static int open_by_current_address(const struct mapped_file *file)
{
	CLEANUP(mapping_set_deinit) mapping_set current = {};
	const struct mapping *mapping = find_current(file->tid, &file->mapping, &current);

	return mapping ? open_by_address(file, mapping) : -ENOENT;
}

bool is_still_mapped(uint32_t pid, const struct mapping *mapping)
{
	CLEANUP(mapping_set_deinit) mapping_set current = {};
	struct stat link;

	if (!lstat(map_file_path(pid, mapping).text, &link))
		return true;
	return find_current(pid, mapping, &current);
}

/* Looks up the path as process @pid would. What has just been mapped is in the cache. */
static struct found_file open_by_path(const struct mapped_file *file, uint32_t pid)
{
	const struct found_file none = { -ENOENT, .root = -1 };
	const struct backing *backing = file->mapping.backing;
	AUTO_CLOSE int root = open_root(pid);
	AUTO_CLOSE int fd = root < 0 ? -ENOENT : open_cached(root, backing->path);
	struct file_status status;

	if (fd < 0 || file_status(fd, &status) || !S_ISREG(status.mode) ||
	    !same_inode(status.key.inode, backing->inode))
		return none;

	/*
	 * On btrfs, stat() and perf report different devices. So under the process's own root, a
	 * matching inode number is enough.
	 */
	bool is_in_place = pid == file->tid || status.key.device == backing->device;

	if (!is_what_kernel_saw(file, &status.key) &&
	    (!is_in_place || !is_unchanged(file, &status)))
		return none;
	return (struct found_file){ take_fd(&fd), take_fd(&root), pid, file->relatives[0] };
}

/* While we hold the inode, no other file can have its number. */
static struct found_file open_held(const struct mapped_file *file)
{
	struct found_file found = { -ENOENT, .root = -1 };
	struct file_status status;

	if (file->held > 0 && !file_status(file->held, &status) && is_unchanged(file, &status))
		found.fd = fcntl(file->held, F_DUPFD_CLOEXEC, 0);
	return found;
}

struct found_file open_mapped(const struct mapped_file *file)
{
	int fd = open_by_address(file, &file->mapping);
	struct found_file found =
		fd < 0 ? open_by_path(file, file->tid) : (struct found_file){ -ENOENT, .root = -1 };

	if (fd == -ENOENT && found.fd < 0)
		fd = open_by_current_address(file);
	if (fd >= 0)
		return (struct found_file){ fd, open_root(file->tid), file->tid,
					    file->relatives[0] };

	for (size_t i = 0; found.fd < 0 && i < MAX_RELATIVES && file->relatives[i]; i++)
		found = open_by_path(file, file->relatives[i]);
	if (found.fd < 0)
		found = open_by_path(file, getpid());
	if (found.fd < 0)
		found = open_held(file);
	return found.fd < 0 ? (struct found_file){ fd, .root = -1 } : found;
}
