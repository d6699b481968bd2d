// SPDX-License-Identifier: BSD-2-Clause
/*
 * The data goes to a nameless file (O_TMPFILE), so that not even SIGKILL leaves half of it
 * behind. Where the file system has none, a hidden name exists for as long as the writing takes.
 */
#include "base/os/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/log.h"
#include "base/os/capability.h"
#include "base/os/direct_stream.h"
#include "base/os/safe_path.h"
#include "base/parse.h"
#include "base/text.h"
#include "base/util.h"

struct atomic_file {
	const char *path;
	int fd;	    /* -1 while a named temporary file is yet to be made */
	int folder; /* -1 if written directly */
	char name[NAME_MAX + 1];
	bool is_new; /* it must not replace anything */
	bool keeps_old;
	char temporary[64]; /* "" while there is nothing to remove */
};

static void pick_temporary_name(struct atomic_file *file)
{
	snprintf(file->temporary, sizeof(file->temporary), ".stacktap-%d-%" PRIx64 ".tmp", getpid(),
		 clock_ns(CLOCK_REALTIME));
}

static int create_named(struct atomic_file *file)
{
	pick_temporary_name(file);
	file->fd = openat(file->folder, file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			  0600);
	if (file->fd >= 0)
		return 0;
	file->temporary[0] = '\0';
	return -errno;
}

static void discard(struct atomic_file *file)
{
	cleanup_close(&file->fd);
	file->fd = -1;
	if (file->temporary[0])
		unlinkat(file->folder, file->temporary, 0);
	file->temporary[0] = '\0';
}

static int open_replacement(struct atomic_file *file, struct place *place)
{
	struct statvfs space;

	memcpy(file->name, place->name, sizeof(file->name));
	file->folder = take_fd(&place->folder);
	file->fd = openat(file->folder, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
	if (file->fd < 0) {
		int err = create_named(file);

		discard(file);
		if (err)
			return err;
	}
	return !fstatvfs(file->folder, &space) && space.f_blocks && !space.f_bfree ? -ENOSPC : 0;
}

static bool is_kept_by_sticky_bit(const struct place *place)
{
	struct stat folder;

	return !fstat(place->folder, &folder) && folder.st_mode & S_ISVTX &&
	       folder.st_uid != geteuid() && place->status.st_uid != geteuid() &&
	       !capability_is_held(CAP_FOWNER);
}

static int open_existing(struct atomic_file *file, struct place *place)
{
	struct statx status;

	if (statx(place->file, "", AT_EMPTY_PATH, STATX_TYPE, &status))
		return -errno;
	if (S_ISFIFO(status.stx_mode) || S_ISCHR(status.stx_mode)) {
		file->fd = place_open(place, O_WRONLY);
		return MIN(file->fd, 0);
	}
	if (!S_ISREG(status.stx_mode))
		return S_ISDIR(status.stx_mode) ? -EISDIR : -EINVAL;

	/* Without these checks, the failure would come at the rename, when the capture is over. */
	if (status.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND))
		return -EPERM;
	if (status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
		return -EBUSY;
	return is_kept_by_sticky_bit(place) ? -EFOREIGN_FILE : open_replacement(file, place);
}

/* Recognises paths such as /dev/stdout. Replacing their file would undo the shell's redirection. */
static int own_descriptor(const char *path)
{
	uint64_t fd;

	if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
		return STDOUT_FILENO;
	if (!strcmp(path, "/dev/stderr"))
		return STDERR_FILENO;
	if (!starts_with(path, "/dev/fd/") && !starts_with(path, "/proc/self/fd/"))
		return -1;
	return parse_number(base_name(path), 0, INT_MAX, &fd) ? -1 : (int)fd;
}

static int open_descriptor(struct atomic_file *file, int fd)
{
	file->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (file->fd < 0)
		return -errno;

	/* A command that we run, perhaps as another user, must not inherit the descriptor. */
	if (fd > STDERR_FILENO)
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	return (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY ? -EBADF : 0;
}

static int open_path(struct atomic_file *file)
{
	AUTO_PLACE struct place place;
	int err = safe_path_find(file->path, 0, &place);

	return err ?: (place.file < 0 ? open_replacement : open_existing)(file, &place);
}

static int open_target(struct atomic_file *file)
{
	int fd = own_descriptor(file->path);
	int err = fd < 0 ? open_path(file) : open_descriptor(file, fd);

	if (!err)
		return 0;
	return log_error(err, "cannot write '%s': %s; choose another path", file->path,
			 safe_path_error(err));
}

int atomic_file_open(const char *path, struct atomic_file **file)
{
	struct atomic_file *new = malloc(sizeof(*new));

	if (!new)
		return -ENOMEM;
	*new = (struct atomic_file){ .path = path, .fd = -1, .folder = -1 };

	int err = open_target(new);

	if (err)
		atomic_file_close(new);
	else
		*file = new;
	return err;
}

static FILE *open_stream(const struct atomic_file *file)
{
	if (atomic_file_is_direct(file))
		return direct_stream_open(file->fd);

	AUTO_CLOSE int copy = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	FILE *stream = copy < 0 ? NULL : fdopen(copy, "w");

	if (stream)
		take_fd(&copy);
	return stream;
}

static int fill(const struct atomic_file *file, int (*write)(FILE *stream, const void *data),
		const void *data)
{
	AUTO_FCLOSE FILE *stream = open_stream(file);

	if (!stream)
		return -errno;

	int err = write(stream, data);

	if (!err && (fflush(stream) || ferror(stream)))
		err = errno ? -errno : -EIO;
	return err;
}

static int link_nameless(const struct atomic_file *file, const char *name)
{
	struct fd_path nameless = fd_path(file->fd);

	return linkat(AT_FDCWD, nameless.text, file->folder, name, AT_SYMLINK_FOLLOW) ? -errno : 0;
}

static int rename_to_free_name(int folder, const char *name, const char *new_name)
{
	if (!renameat2(folder, name, folder, new_name, RENAME_NOREPLACE))
		return 0;

	/* NFS cannot rename without replacing, and FAT has no links. */
	return linkat(folder, name, folder, new_name, 0) || unlinkat(folder, name, 0) ? -errno : 0;
}

static int set_aside(int folder, const char *name)
{
	char numbered[NAME_MAX + 16];
	int err = -EEXIST, number = 0;

	while (err == -EEXIST) {
		snprintf(numbered, sizeof(numbered), "%s.%d", name, ++number);
		err = rename_to_free_name(folder, name, numbered);
	}
	return err ?: number;
}

int file_set_aside(const char *path)
{
	AUTO_PLACE struct place place;
	int err = safe_path_find(path, PATH_KEEP_LAST_LINK, &place);

	if (err || place.file < 0 || !S_ISREG(place.status.st_mode))
		return err;
	return set_aside(place.folder, place.name);
}

/* The new data is worth more than the old, so a failure here does not stop the commit. */
static void keep_old(const struct atomic_file *file)
{
	char old[NAME_MAX + sizeof(".old")];

	snprintf(old, sizeof(old), "%s.old", file->name);
	if (!renameat(file->folder, file->name, file->folder, old) || errno == ENOENT)
		return;

	int number = set_aside(file->folder, file->name);

	if (number > 0)
		log_warning("cannot replace %s, so the earlier profile is now %s.%d", old,
			    file->name, number);
	else
		log_warning("cannot keep the earlier %s: %s", file->name, strerror(-number));
}

static int replace_name(struct atomic_file *file)
{
	if (!file->temporary[0]) {
		pick_temporary_name(file);

		int err = link_nameless(file, file->temporary);

		if (err)
			return err;
	}
	if (file->keeps_old)
		keep_old(file);
	if (renameat(file->folder, file->temporary, file->folder, file->name))
		return -errno;
	file->temporary[0] = '\0';
	return 0;
}

static int take_free_name(const struct atomic_file *file)
{
	if (!file->temporary[0])
		return link_nameless(file, file->name);
	return rename_to_free_name(file->folder, file->temporary, file->name);
}

static void hand_over(const struct atomic_file *file)
{
	if (fchown(file->fd, sudo_uid(), sudo_gid()))
		log_warning("cannot hand %s to the user behind sudo: %m", file->path);
}

static int put_in_place(struct atomic_file *file)
{
	/*
	 * The file should have its final owner before it appears. But linking or renaming another
	 * user's file takes CAP_FOWNER.
	 */
	bool may_place_theirs = capability_is_held(CAP_FOWNER);

	if (may_place_theirs)
		hand_over(file);
	if (fsync(file->fd))
		return -errno;

	int err = file->is_new ? take_free_name(file) : replace_name(file);

	if (err)
		return err;
	if (!may_place_theirs)
		hand_over(file);

	/* Best effort: a folder need not be readable, and the file is whole either way. */
	AUTO_CLOSE int folder = openat(file->folder, ".", O_RDONLY | O_CLOEXEC);

	if (folder >= 0)
		fsync(folder);
	return 0;
}

/* A build that is being profiled may well remove its folder, and make it again. */
static int reopen_if_removed(struct atomic_file *file)
{
	struct stat status;

	if (file->folder < 0 || fstat(file->folder, &status) || status.st_nlink)
		return 0;
	discard(file);
	close(take_fd(&file->folder));
	return open_target(file);
}

static int write_and_place(struct atomic_file *file, int (*write)(FILE *stream, const void *data),
			   const void *data)
{
	int err = file->fd < 0 ? create_named(file) : 0;

	err = err ?: fill(file, write, data);
	if (!err && file->folder >= 0)
		err = put_in_place(file);
	discard(file);
	return err;
}

int atomic_file_commit(struct atomic_file *file, int (*write)(FILE *stream, const void *data),
		       const void *data)
{
	int err = reopen_if_removed(file);

	if (err)
		return err;
	err = write_and_place(file, write, data);
	if (!err)
		return 0;
	return log_error(err, "cannot write '%s': %m%s", file->path,
			 file->folder >= 0 ? "; whatever was there is unchanged" : "");
}

int atomic_file_create(const char *path, int (*write)(FILE *stream, const void *data),
		       const void *data)
{
	struct atomic_file file = { .path = path, .fd = -1, .folder = -1, .is_new = true };
	AUTO_PLACE struct place place;
	int err = safe_path_find(path, PATH_KEEP_LAST_LINK, &place);

	err = err ?: place.file < 0 ? open_replacement(&file, &place) : -EEXIST;
	err = err ?: write_and_place(&file, write, data);
	discard(&file);
	cleanup_close(&file.folder);
	return err;
}

void atomic_file_close(struct atomic_file *file)
{
	if (!file)
		return;
	discard(file);
	cleanup_close(&file->folder);
	free(file);
}

void atomic_file_keep_old(struct atomic_file *file)
{
	file->keeps_old = true;
}

bool atomic_file_is_direct(const struct atomic_file *file)
{
	return file->folder < 0;
}

bool atomic_file_is_terminal(const struct atomic_file *file)
{
	return isatty(file->fd);
}

bool atomic_file_is_stdout(const struct atomic_file *file)
{
	return own_descriptor(file->path) == STDOUT_FILENO;
}

bool atomic_file_same_target(const struct atomic_file *a, const struct atomic_file *b)
{
	struct stat in_a, in_b;

	if (a->folder < 0 || b->folder < 0)
		return atomic_file_is_stdout(a) && atomic_file_is_stdout(b);
	return !strcmp(a->name, b->name) && !fstat(a->folder, &in_a) && !fstat(b->folder, &in_b) &&
	       in_a.st_dev == in_b.st_dev && in_a.st_ino == in_b.st_ino;
}
