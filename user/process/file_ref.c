// SPDX-License-Identifier: BSD-2-Clause
#include "user/process/file_ref.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "base/elf/elf_file.h"
#include "base/fs.h"
#include "base/util.h"

/* The rest of a larger file is represented by its build id, or else by its modification time. */
#define MAX_HASHED_SIZE (4 * MIB)

static uint64_t timestamp_ns(struct statx_timestamp time)
{
	return timespec_ns((struct timespec){ time.tv_sec, time.tv_nsec });
}

int file_status(int fd, struct file_status *status)
{
	struct statx raw;

	*status = (struct file_status){};
	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
		  STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID, &raw))
		return -errno;

	status->key = (struct file_key){ raw.stx_ino, raw.stx_size, timestamp_ns(raw.stx_ctime),
					 makedev(raw.stx_dev_major, raw.stx_dev_minor) };
	status->modified = timestamp_ns(raw.stx_mtime);
	status->born = raw.stx_mask & STATX_BTIME ? timestamp_ns(raw.stx_btime) : 0;
	status->links = raw.stx_nlink;
	status->mount = raw.stx_mnt_id;
	status->mode = raw.stx_mode;
	status->owner = raw.stx_uid;
	status->group = raw.stx_gid;
	status->can_compress = raw.stx_attributes_mask & STATX_ATTR_COMPRESSED;
	return 0;
}

uint64_t file_fingerprint(int fd)
{
	char id[BUILD_ID_TEXT_SIZE] = "", block[16 * KIB];
	struct file_status status;
	struct elf_file *elf;

	if (!elf_file_open(fd, &elf)) {
		elf_file_build_id(elf, id);
		elf_file_close(elf);
	}
	file_status(fd, &status);

	/*
	 * The content is hashed too, since builds that differ only in symbols can share a build id.
	 */
	bool is_known = id[0] || status.key.size <= MAX_HASHED_SIZE;
	uint64_t hash = is_known ? XXH3_64bits(id, strlen(id)) : status.modified;

	for (size_t done = 0, size; done < MIN(status.key.size, MAX_HASHED_SIZE); done += size) {
		size = MIN(sizeof(block), status.key.size - done);
		if (read_at(fd, block, size, done))
			break;
		hash = XXH3_64bits_withSeed(block, size, hash);
	}
	return hash | 1;
}

/*
 * The change time also moves when a file is deleted or renamed, so a new one does not prove a
 * rewrite. An old modification time does not rule one out, because `cp -p` restores it.
 */
bool file_ref_is_intact(const struct file_ref *ref, int fd)
{
	struct file_status status;

	if (file_status(fd, &status) || status.key.size != ref->key.size)
		return false;
	if ((ref->is_copy && !status.links) || status.key.change_time == ref->key.change_time)
		return true;
	if (ref->fingerprint)
		return file_fingerprint(fd) == ref->fingerprint;
	return !status.links && status.modified == ref->modified;
}

static int open_by_path(const struct file_ref *ref)
{
	AUTO_CLOSE int fd = open_regular_in(ref->root, ref->path);
	struct file_status status;

	if (fd >= 0 &&
	    (file_status(fd, &status) || memcmp(&status.key, &ref->key, sizeof(ref->key)) != 0))
		return -ENOENT;
	return take_fd(&fd);
}

int file_ref_open(const struct file_ref *ref)
{
	if (!ref->key.size)
		return -ENOENT;

	AUTO_CLOSE int fd = ref->path_fd < 0 || ref->prefers_path ? open_by_path(ref) : -1;
	struct file_status status;

	if (fd < 0 && ref->path_fd >= 0)
		fd = reopen_regular(ref->path_fd);
	if (fd < 0)
		return fd;
	if (file_status(fd, &status))
		return -ENOENT;
	if (ref->fingerprint ? status.key.size != ref->key.size : !file_ref_is_intact(ref, fd))
		return -ESTALE;
	return take_fd(&fd);
}
