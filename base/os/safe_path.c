// SPDX-License-Identifier: BSD-2-Clause
/*
 * The kernel's fs.protected_symlinks guards only the last name of a path, only in sticky folders,
 * and can be off. RESOLVE_NO_SYMLINKS would refuse /var/run too. So the walk is done here.
 */
#include "base/os/safe_path.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/fs.h"
#include "base/parse.h"

/* The kernel has the same limit. */
#define MAX_LINKS 40

struct walk {
	struct place *place;
	struct stat folder;
	char *rest;	    /* within ->text; NULL once the last name has been taken */
	bool is_in_foreign; /* below /proc/PID of another user */
	int links;
	char text[2 * PATH_MAX];
};

/* The environment is ignored under file capabilities, where the caller could claim to be anyone. */
static uint32_t sudo_id(const char *variable)
{
	const char *text = secure_getenv(variable);
	uint64_t id;

	return !geteuid() && text && !parse_number(text, 0, UINT32_MAX, &id) ? id : UINT32_MAX;
}

uid_t sudo_uid(void)
{
	return sudo_id("SUDO_UID");
}

gid_t sudo_gid(void)
{
	return sudo_id("SUDO_GID");
}

static bool is_trusted(uid_t owner)
{
	return !owner || owner == geteuid() || owner == sudo_uid();
}

/*
 * A file is foreign in these cases:
 *
 * - It is a symbolic link in a folder where another user can rename it into our way.
 * - It is not a regular file, has two names, and is in a folder that others can write to. Without
 *   fs.protected_hardlinks, its owner need not have made both names.
 * - It is a link or a pipe of an untrusted user. Those decide where our data goes.
 * - It is any other file of an untrusted user, in a folder where everybody could have taken the
 *   name first, unless that user owns the folder.
 */
bool file_is_foreign(const struct stat *folder, const struct stat *file)
{
	bool others_write = !is_trusted(folder->st_uid) || folder->st_mode & (S_IWGRP | S_IWOTH);
	bool others_rename =
		!is_trusted(folder->st_uid) || (folder->st_mode & (S_IWOTH | S_ISVTX)) == S_IWOTH;

	if (S_ISDIR(file->st_mode))
		return false;
	if (S_ISLNK(file->st_mode) && others_rename)
		return true;
	if (!S_ISREG(file->st_mode) && file->st_nlink > 1 && others_write)
		return true;
	if (is_trusted(file->st_uid))
		return false;
	if (S_ISLNK(file->st_mode) || S_ISFIFO(file->st_mode))
		return true;
	return folder->st_mode & S_IWOTH && file->st_uid != folder->st_uid;
}

static bool is_in_proc(int fd)
{
	struct statfs system;

	return !fstatfs(fd, &system) && system.f_type == PROC_SUPER_MAGIC;
}

static void drop_file(struct place *place)
{
	cleanup_close(&place->file);
	place->file = -1;
}

static int open_file(struct place *place, const char *name, int flags)
{
	drop_file(place);
	place->file = openat(place->folder, name, O_PATH | O_CLOEXEC | flags);
	return place->file < 0 || fstat(place->file, &place->status) ? -errno : 0;
}

static int enter_file(struct walk *walk)
{
	struct place *place = walk->place;

	if (!S_ISDIR(place->status.st_mode))
		return -ENOTDIR;
	cleanup_close(&place->folder);
	place->folder = take_fd(&place->file);
	walk->folder = place->status;

	/*
	 * In /proc, root owns the links of an undumpable process, so the owner of the folder has to
	 * decide.
	 */
	if (walk->is_in_foreign || !is_trusted(walk->folder.st_uid))
		walk->is_in_foreign = is_in_proc(place->folder);
	return 0;
}

/* Puts @path before the names that are left. */
static int prepend_path(struct walk *walk, const char *path)
{
	char text[sizeof(walk->text)];
	size_t length = snprintf(text, sizeof(text), "%s%s%s", path, walk->rest ? "/" : "",
				 walk->rest ?: "");

	if (length >= sizeof(text))
		return -ENAMETOOLONG;
	walk->rest = memcpy(walk->text, text, length + 1);
	if (*path != '/' && walk->place->folder != AT_FDCWD)
		return 0;
	return open_file(walk->place, *path == '/' ? "/" : ".", 0) ?: enter_file(walk);
}

/*
 * The text of a link such as /proc/1/root or /proc/1/fd/2 is only a description, so the kernel has
 * to follow it. But a regular file is replaced by its name, and for that we need the text.
 */
static int follow_link(struct walk *walk)
{
	struct place *place = walk->place;
	char target[PATH_MAX];
	ssize_t length = readlinkat(place->file, "", target, sizeof(target) - 1);

	if (length < 0)
		return -errno;
	target[length] = '\0';
	if (walk->is_in_foreign || file_is_foreign(&walk->folder, &place->status))
		return -EFOREIGN_LINK;
	if (++walk->links > MAX_LINKS)
		return -ELOOP;
	if (!is_in_proc(place->folder))
		return prepend_path(walk, target);

	int err = open_file(place, place->name, 0);

	if (err || walk->rest)
		return err ?: enter_file(walk);
	if (!S_ISREG(place->status.st_mode))
		return 0;
	return place->status.st_nlink ? prepend_path(walk, target) : -ENOENT;
}

static int pass_through(struct walk *walk, int flags)
{
	struct place *place = walk->place;

	/* Only with O_DIRECTORY does an automount take place. */
	int err = open_file(place, place->name, O_NOFOLLOW | O_DIRECTORY);

	if (err == -ENOENT && flags & PATH_MAKE_FOLDERS) {
		if (mkdirat(place->folder, place->name, 0700) && errno != EEXIST)
			return -errno;
		err = -ENOTDIR;
	}
	if (err == -ENOTDIR)
		err = open_file(place, place->name, O_NOFOLLOW);
	if (err)
		return err;
	return S_ISLNK(place->status.st_mode) ? follow_link(walk) : enter_file(walk);
}

static int arrive(struct walk *walk, int flags)
{
	struct place *place = walk->place;
	int err = open_file(place, place->name, O_NOFOLLOW);

	if (err)
		return err == -ENOENT ? 0 : err;
	if (S_ISLNK(place->status.st_mode) && !(flags & PATH_KEEP_LAST_LINK))
		return follow_link(walk);
	place->is_foreign = file_is_foreign(&walk->folder, &place->status);
	return 0;
}

int safe_path_find(const char *path, int flags, struct place *place)
{
	struct walk walk = { .place = place };

	*place = (struct place){ .folder = AT_FDCWD, .file = -1 };

	int err = *path ? prepend_path(&walk, path) : -ENOENT;

	while (!err && walk.rest) {
		const char *name = strsep(&walk.rest, "/");

		if (strlen(name) > NAME_MAX)
			return -ENAMETOOLONG;
		snprintf(place->name, sizeof(place->name), "%s", *name ? name : ".");
		if (!walk.rest)
			err = arrive(&walk, flags);
		else if (*name)
			err = pass_through(&walk, flags);
	}
	return err;
}

void place_deinit(struct place *place)
{
	drop_file(place);
	cleanup_close(&place->folder);
	place->folder = -1;
}

int place_open(const struct place *place, int open_flags)
{
	if (place->file < 0)
		return -ENOENT;
	if (place->is_foreign)
		return -EFOREIGN_FILE;

	int fd = open(fd_path(place->file).text, open_flags | O_NOCTTY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int safe_path_open(const char *path, mode_t type, int open_flags)
{
	AUTO_PLACE struct place place;
	int err = safe_path_find(path, 0, &place);

	if (!err && place.file >= 0 && !place.is_foreign && (place.status.st_mode & S_IFMT) != type)
		err = -EINVAL;
	return err ?: place_open(&place, open_flags);
}

const char *safe_path_error(int error)
{
	if (error == -EFOREIGN_LINK)
		return "it leads through what may be another user's symbolic link";
	return error == -EFOREIGN_FILE ? "another user's file is in the way" : strerror(-error);
}
