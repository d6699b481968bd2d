// SPDX-License-Identifier: BSD-2-Clause
#include "user/process/cgroup.h"

#include <fcntl.h>
#include <fts.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/statfs.h>

#include "base/log.h"
#include "base/shortage.h"
#include "base/text.h"
#include "base/util.h"
#include "user/process/cgroup_path.h"

bool cgroup_mount_point(char path[PATH_MAX])
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount;
	struct statfs system;

	path[0] = '\0';
	if (!mounts) {
		shortage_note(-errno);
		return false;
	}

	/* statfs() rules out a listed mount that another has since covered. */
	while (!path[0] && (mount = getmntent(mounts)))
		if (!strcmp(mount->mnt_type, "cgroup2") && !statfs(mount->mnt_dir, &system) &&
		    system.f_type == CGROUP2_SUPER_MAGIC)
			snprintf(path, PATH_MAX, "%s", mount->mnt_dir);
	endmntent(mounts);
	return path[0];
}

static int require_mount_point(char path[PATH_MAX])
{
	if (cgroup_mount_point(path))
		return 0;
	return log_error(-ENOENT,
			 "cgroup v2 is not mounted; mount it, or choose processes with --pid");
}

/* Returns -EXDEV for a cgroup of a v1 hierarchy. */
static int open_v2(int folder, const char *path)
{
	AUTO_CLOSE int fd = openat(folder, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs system;

	if (fd < 0 || fstatfs(fd, &system))
		return shortage_note(-errno);
	if (system.f_type == CGROUP2_SUPER_MAGIC)
		return take_fd(&fd);
	return system.f_type == CGROUP_SUPER_MAGIC ? -EXDEV : -ENOENT;
}

int cgroup_open(const char *path)
{
	int fd = path[0] == '/' ? open_v2(AT_FDCWD, path) : -ENOENT;
	char root[PATH_MAX];

	if (fd >= 0)
		return fd;
	if (require_mount_point(root))
		return -ENOENT;
	if (fd != -EXDEV) {
		AUTO_CLOSE int root_fd = open(root, O_PATH | O_CLOEXEC);
		const char *relative = path + strspn(path, "/");

		fd = root_fd < 0 ? -errno : open_v2(root_fd, *relative ? relative : ".");
	}
	if (fd == -EXDEV)
		return log_error(fd, "%s is a cgroup v1 path; give one from the v2 hierarchy at %s",
				 path, root);
	if (fd < 0)
		return log_error(fd, "cannot open cgroup %s: %m; give a full path, or one from %s",
				 path, root);
	return fd;
}

struct search {
	const char *what, *wanted;

	/*
	 * Whether the cgroup at @path matches. Matches with equal @identity are the same unit or
	 * container.
	 */
	bool (*fits)(const char *path, const char *wanted, char identity[NAME_MAX + 1]);

	char path[PATH_MAX], identity[NAME_MAX + 1];
	int level; /* of the match that is nearest the root */
	bool tied, differing;
};

static void consider(struct search *search, const FTSENT *entry)
{
	char identity[NAME_MAX + 1];

	if (entry->fts_info == FTS_DNR)
		shortage_note(-entry->fts_errno);
	if (entry->fts_info != FTS_D || !search->fits(entry->fts_path, search->wanted, identity))
		return;
	search->differing |= search->path[0] && strcmp(identity, search->identity) != 0;
	if (search->path[0] && entry->fts_level >= search->level) {
		search->tied |= entry->fts_level == search->level;
		return;
	}
	snprintf(search->path, sizeof(search->path), "%s", entry->fts_path);
	memcpy(search->identity, identity, sizeof(identity));
	search->level = entry->fts_level;
	search->tied = false;
}

static int open_match(struct search *search)
{
	char root[PATH_MAX];

	if (require_mount_point(root))
		return -ENOENT;

	FTS *tree = fts_open((char *[]){ root, NULL },
			     FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);

	if (!tree)
		return -ENOMEM;
	for (const FTSENT *entry; (entry = fts_read(tree));)
		consider(search, entry);

	/* fts_read() sets errno to 0 at the end of the tree. */
	int err = -errno;

	fts_close(tree);
	if (shortage_name(err))
		return log_error(err, "cannot search %s: %m; use --cgroup", root);
	if (!search->path[0])
		return log_error(-ENOENT,
				 "no running %s %s under %s; check the name, or use --cgroup",
				 search->what, search->wanted, root);
	if (search->tied || search->differing)
		return log_error(-EINVAL,
				 "more than one %s fits %s (%s is one); choose with --cgroup",
				 search->what, search->wanted, search->path);
	return cgroup_open(search->path);
}

static bool fits_unit(const char *path, const char *wanted, char identity[NAME_MAX + 1])
{
	bool has_type = is_unit_name(wanted) || ends_with(wanted, ".slice");

	snprintf(identity, NAME_MAX + 1, "%s%s", wanted, has_type ? "" : ".service");
	return !strcmp(base_name(path), identity);
}

/* A hexadecimal id may be shortened. A name may not, or "web" would also fit "web2". */
static bool fits_container(const char *path, const char *wanted, char identity[NAME_MAX + 1])
{
	struct cgroup_owner owner;

	cgroup_path_owner(path, &owner);
	snprintf(identity, NAME_MAX + 1, "%s", owner.container_id);
	if (strspn(identity, "0123456789abcdef") == CONTAINER_ID_LENGTH)
		return starts_with(identity, wanted);
	return identity[0] && !strcmp(identity, wanted);
}

int cgroup_open_unit(const char *name)
{
	return open_match(
		&(struct search){ .what = "systemd unit", .wanted = name, .fits = fits_unit });
}

int cgroup_open_container(const char *id)
{
	return open_match(
		&(struct search){ .what = "container", .wanted = id, .fits = fits_container });
}
