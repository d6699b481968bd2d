// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/jit/jit_open.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/os/broker.h"
#include "base/util.h"
#include "user/process/file_ref.h"
#include "user/process/open_mapped.h"

/* The slice waits while it is read, and no JIT has this much to say. */
#define MAX_FILE_SIZE (UINT64_C(4096) * MIB)

/* A file's time comes from a clock that moves only at the kernel's ticks. */
#define CLOCK_SLACK (50 * NSEC_PER_MSEC)

/* A server may have begun as root. What everyone can read is no secret of root's. */
static bool has_right_owner(const struct stat *status, const struct jit_author *author)
{
	return status->st_uid == author->uid || (!status->st_uid && status->st_mode & S_IROTH);
}

int jit_open_if_trusted(int path_fd, const struct jit_author *author)
{
	struct stat status;

	if (fstat(path_fd, &status))
		return -errno;

	uint64_t modified = timespec_ns(status.st_mtim);

	if (!S_ISREG(status.st_mode) || status.st_nlink > 1)
		return -EINVAL;
	if (modified + CLOCK_SLACK < author->started || modified > author->ended)
		return -ESTALE;
	if (!has_right_owner(&status, author))
		return -EPERM;
	return (uint64_t)status.st_size > MAX_FILE_SIZE ? -EFBIG : reopen_regular(path_fd);
}

static int open_in_root(const struct jit_whereabouts *where, int root, const char *path)
{
	if (root < 0 && !where->is_in_our_root)
		return -ENOENT;

	int fd = open_path_in(root, path, RESOLVE_NO_MAGICLINKS);

	return fd < 0 ? -ENOENT : fd;
}

static int find_map(const struct jit_whereabouts *where, const int fds[JIT_FDS])
{
	AUTO_CLOSE int tmp = fds[JIT_FD_MAP] >= 0 && !where->has_copy[JIT_PERF_MAP] ?
				     dup(fds[JIT_FD_MAP]) :
				     open_in_root(where, fds[JIT_FD_ROOT], "/tmp");
	char name[32];

	if (tmp < 0)
		return -ENOENT;
	snprintf(name, sizeof(name), "perf-%u.map", where->author.pid);

	int fd = openat(tmp, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static int find_dump(const struct jit_whereabouts *where, const int fds[JIT_FDS])
{
	if (!where->dump_path[0])
		return -ENOENT;
	if (fds[JIT_FD_DUMP] >= 0 && !where->has_copy[JIT_DUMP])
		return broker_copy(fds[JIT_FD_DUMP]);

	AUTO_CLOSE int fd = open_in_root(where, fds[JIT_FD_ROOT], where->dump_path);
	struct file_status status;

	if (fd < 0 || file_status(fd, &status) || !same_inode(status.key.inode, where->dump_inode))
		return -ENOENT;
	return take_fd(&fd);
}

int jit_open(const struct jit_whereabouts *where, const int fds[JIT_FDS], enum jit_source source,
	     bool *is_copy)
{
	bool is_map = source == JIT_PERF_MAP;
	AUTO_CLOSE int path_fd = is_map ? find_map(where, fds) : find_dump(where, fds);
	int fd = path_fd < 0 ? path_fd : jit_open_if_trusted(path_fd, &where->author);

	/* A copy has passed the checks already. */
	*is_copy = fd < 0 && where->has_copy[source];
	return *is_copy ? reopen_regular(fds[is_map ? JIT_FD_MAP : JIT_FD_DUMP]) : fd;
}
