// SPDX-License-Identifier: BSD-2-Clause
#include "symbolize/side_file.h"

#include <stdarg.h>
#include <string.h>

#include "base/elf/elf_file.h"
#include "base/fs.h"
#include "base/text.h"
#include "base/util.h"

/* libdw finds a file's folder by following this link. Confined, it cannot, and uses this path. */
#define OWN_FOLDER "/proc/self/fd/"

/* A try_ function returns this when its index is past the last place. */
#define NO_MORE_PLACES (-ERANGE)

/* For if_trusted(), where only a file that is open to all will do. */
#define NO_OWNER ((uid_t)-1)

struct lookup {
	const struct debug_search *search;
	const char *wanted;
	struct stat profiled;
	struct debug_place tried;
};

bool is_build_id(const char *text)
{
	size_t length = strspn(text, "0123456789abcdef");

	return length >= 2 && length < BUILD_ID_TEXT_SIZE && !text[length];
}

/* Opens a regular file under @root, and notes where. No link can lead out of that root. */
PRINTF_LIKE(3) static int open_at(struct lookup *lookup, int root, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	int length = vsnprintf(lookup->tried.path, PATH_MAX, format, arguments);

	va_end(arguments);
	lookup->tried.root = root;
	return length < PATH_MAX ? open_regular_in(root, lookup->tried.path) : -ENAMETOOLONG;
}

/*
 * Checks a file whose path someone else controls. Anyone can forge a build id or a checksum, and we
 * can read files that they cannot. So the file must belong to @owner, or be root's and readable by
 * all. Takes over @fd.
 */
static int if_trusted(int fd, uid_t owner)
{
	AUTO_CLOSE int owned = fd;
	struct stat side;

	if (owned < 0 || fstat(owned, &side))
		return -ENOENT;
	if (side.st_uid != owner && (side.st_uid || !(side.st_mode & S_IROTH)))
		return -EPERM;
	return take_fd(&owned);
}

/*
 * This is laxer than if_trusted(), as a program is often built by one user and installed by
 * another.
 */
int side_file_if_readable(int fd, const struct stat *asker)
{
	AUTO_CLOSE int owned = fd;
	struct stat side;

	if (owned < 0 || fstat(owned, &side))
		return -ENOENT;
	if (asker->st_uid && side.st_uid != asker->st_uid && !(side.st_mode & S_IROTH) &&
	    !(side.st_gid == asker->st_gid && side.st_mode & S_IRGRP))
		return -EPERM;
	return take_fd(&owned);
}

static int folder_length(const char *path)
{
	return (int)(base_name(path) - path);
}

/* Our own folders in turn, and then the system's in the process's root. NULL past the last. */
static const char *nth_folder(const struct debug_search *search, size_t index, int *root)
{
	*root = index > search->folder_count ? search->root : -1;
	if (index < search->folder_count)
		return search->folders[index];
	return index <= search->folder_count + (search->root >= 0) ? SYSTEM_DEBUG_FOLDER : NULL;
}

static int try_by_id(struct lookup *lookup, size_t index)
{
	const char *id = lookup->wanted;
	int root;
	const char *folder = nth_folder(lookup->search, index, &root);

	if (!folder || !is_build_id(id))
		return NO_MORE_PLACES;

	int fd = open_at(lookup, root, "%s/.build-id/%.2s/%s.debug", folder, id, id + 2);

	return root < 0 ? fd : if_trusted(fd, lookup->profiled.st_uid);
}

/* The places are those that GDB's manual gives, under "Debugging Information in Separate Files". */
static int open_by_link(struct lookup *lookup, size_t index)
{
	const struct debug_search *search = lookup->search;
	const char *name = lookup->wanted, *path = search->path;
	int length = folder_length(path), root;

	if (index < 2)
		return open_at(lookup, search->root, "%.*s%s%s", length, path,
			       index ? ".debug/" : "", name);

	/* Each folder has two places, of which the second is only for those that the user gave. */
	size_t number = index / 2 - 1;
	const char *folder = nth_folder(search, number, &root);

	if (!folder)
		return NO_MORE_PLACES;
	if (index % 2 == 0)
		return open_at(lookup, root, "%s%.*s%s", folder, length, path, name);
	return number < search->folder_count ? open_at(lookup, root, "%s/%s", folder, name) :
					       -ENOENT;
}

static int try_by_link(struct lookup *lookup, size_t index)
{
	int fd = strchr(lookup->wanted, '/') ? NO_MORE_PLACES : open_by_link(lookup, index);

	return fd < 0 ? fd : if_trusted(fd, lookup->profiled.st_uid);
}

static int try_each(struct lookup *lookup, int (*try)(struct lookup *, size_t), uint32_t *index)
{
	for (;; ++*index) {
		int fd = try(lookup, *index);

		if (fd >= 0 || fd == NO_MORE_PLACES)
			return fd;
	}
}

/* Notes where @fd, a debug file, was found. */
static int remember(const struct lookup *lookup, int fd, struct debug_place *place)
{
	if (fd >= 0)
		*place = lookup->tried;
	return fd;
}

/* Whether the file that has just been opened is in one of our own folders of debug files. */
static bool is_in_debug_folder(const struct lookup *lookup, int fd)
{
	char file[PATH_MAX], real[PATH_MAX];
	const char *folder;
	int root;

	if (fd < 0 || lookup->tried.root >= 0 || !realpath(fd_path(fd).text, file))
		return false;
	for (size_t i = 0; (folder = nth_folder(lookup->search, i, &root)) && root < 0; i++)
		if (realpath(folder, real) && starts_with(file, real) && file[strlen(real)] == '/')
			return true;
	return false;
}

static int open_from(struct lookup *lookup, const struct debug_place *from, const char *path)
{
	return open_at(lookup, from->root, "%.*s%s", path[0] == '/' ? 0 : folder_length(from->path),
		       from->path, path);
}

/* @from is the file that has the skeleton unit. */
static int open_split_unit(struct lookup *lookup, struct debug_place *from)
{
	const char *path = lookup->wanted;
	char real[PATH_MAX];

	if (!starts_with(path, OWN_FOLDER))
		return open_at(lookup, lookup->search->root, "%s", path);

	/* A debug file is often reached through a link that is named for its build id. */
	if (from->root < 0 && realpath(from->path, real))
		snprintf(from->path, sizeof(from->path), "%s", real);
	if (ends_with(path, ".dwp"))
		return open_at(lookup, from->root, "%s.dwp", from->path);
	return open_from(lookup, from, path + strlen(OWN_FOLDER));
}

/*
 * A path from debug data can lead anywhere, so the file must be open to the profiled file's owner.
 */
static int open_by_path(struct lookup *lookup, const struct broker_message *message,
			const struct debug_place *debug)
{
	bool is_from_debug_file = message->index && debug->path[0];
	bool is_split_unit = message->kind == SIDE_SPLIT_UNIT;
	struct debug_place from = { .root = lookup->search->root };

	if (is_from_debug_file)
		from = *debug;
	else
		snprintf(from.path, sizeof(from.path), "%s", lookup->search->path);

	int fd = is_split_unit ? open_split_unit(lookup, &from) :
				 open_from(lookup, &from, lookup->wanted);

	if (is_from_debug_file && is_in_debug_folder(lookup, fd))
		return fd;

	/* Root in a container does not own the host's files, so only a public file will do. */
	if (lookup->tried.root != lookup->search->root)
		return if_trusted(fd, NO_OWNER);
	return is_split_unit ? side_file_if_readable(fd, &lookup->profiled) :
			       if_trusted(fd, lookup->profiled.st_uid);
}

int side_file_serve(void *context, struct broker_message *message)
{
	const struct side_files *files = context;
	struct lookup lookup = { .search = files->search, .wanted = message->text };

	if (fstat(files->profiled, &lookup.profiled))
		return -errno;
	if (files->search->is_copy) {
		lookup.profiled.st_uid = files->search->owner;
		lookup.profiled.st_gid = files->search->group;
	}
	switch (message->kind) {
	case SIDE_DEBUG_BY_ID:
		return remember(&lookup, try_each(&lookup, try_by_id, &message->index),
				files->place);
	case SIDE_DEBUG_BY_LINK:
		return remember(&lookup, try_each(&lookup, try_by_link, &message->index),
				files->place);
	case SIDE_DEBUG_COPY:
		return files->search->debug_copy > 0 ? reopen_regular(files->search->debug_copy) :
						       -ENOENT;
	case SIDE_SHARED_BY_ID:
		return try_each(&lookup, try_by_id, &message->index);
	case SIDE_SHARED_BY_PATH:
	case SIDE_SPLIT_UNIT:
		return open_by_path(&lookup, message, files->place);
	default:
		return -EINVAL;
	}
}
