// SPDX-License-Identifier: BSD-2-Clause
#include "symbolize/debug_file.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/cursor.h"
#include "base/fs.h"
#include "base/text.h"
#include "base/util.h"

#define MAX_LINK_SIZE (PATH_MAX + 64)

/* All of it is read for its checksum, and a sparse file of any size costs its owner nothing. */
#define MAX_LINKED_FILE_SIZE (8192 * MIB)

/* Opens a regular file under @root, and notes where. No link can lead out of that root. */
PRINTF_LIKE(3) static int open_at(struct debug_place *place, int root, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	int length = vsnprintf(place->path, sizeof(place->path), format, arguments);

	va_end(arguments);
	place->root = root;
	return length < PATH_MAX ? open_regular_in(root, place->path) : -ENAMETOOLONG;
}

/*
 * For a file at a path that someone else controls. Anyone can forge a build id or a checksum, and
 * we can read what they cannot. So it must be that of @elf's owner, or root's and open to all.
 */
static int if_trusted(int fd, const struct elf_file *elf)
{
	AUTO_CLOSE int owned = fd;
	struct stat side, profiled;

	if (owned < 0 || fstat(owned, &side) || fstat(elf->fd, &profiled))
		return -ENOENT;
	if (side.st_uid != profiled.st_uid && (side.st_uid || !(side.st_mode & S_IROTH)))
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

static struct cursor section_cursor(const struct elf_file *elf, const char *name)
{
	const Elf_Data *data = elf_file_section_data(elf_file_section(elf, name), MAX_LINK_SIZE);

	return data ? cursor_over(data->d_buf, data->d_size) : (struct cursor){ .failed = true };
}

/* DWARF 5's .debug_sup, which both files have: a path, and a checksum that serves as an id. */
static const char *read_debug_sup(const struct elf_file *elf, bool in_shared_file,
				  char id[BUILD_ID_TEXT_SIZE])
{
	struct cursor cursor = section_cursor(elf, ".debug_sup");

	cursor_skip(&cursor, 2); /* the version */

	bool is_wanted_side = cursor_u8(&cursor) == in_shared_file;
	const char *path = cursor_string(&cursor);
	struct cursor checksum = cursor_split(&cursor, cursor_uleb(&cursor));

	build_id_text(checksum.at, is_wanted_side ? checksum.left : 0, id);
	return path;
}

struct elf_file *debug_file_if_id(int fd, const char *build_id)
{
	AUTO_CLOSE int owned = fd;
	char found[BUILD_ID_TEXT_SIZE];
	struct elf_file *debug;

	if (owned < 0 || elf_file_open(owned, &debug))
		return NULL;
	elf_file_build_id(debug, found);
	if (!found[0])
		read_debug_sup(debug, true, found);
	if (!strcmp(found, build_id))
		return debug;
	elf_file_close(debug);
	return NULL;
}

static struct elf_file *open_by_id(const struct elf_file *elf, const char *id,
				   const struct debug_search *search, struct debug_place *place)
{
	struct elf_file *debug = NULL;
	const char *folder;
	int root;

	for (size_t i = 0; id[0] && !debug && (folder = nth_folder(search, i, &root)); i++) {
		int fd = open_at(place, root, "%s/.build-id/%.2s/%s.debug", folder, id, id + 2);

		debug = debug_file_if_id(root < 0 ? fd : if_trusted(fd, elf), id);
	}
	return debug;
}

static bool has_checksum(int fd, uint32_t wanted)
{
	uint8_t block[64 * KIB];
	uLong checksum = crc32(0, NULL, 0);
	struct stat status;

	if (fstat(fd, &status) || (uint64_t)status.st_size > MAX_LINKED_FILE_SIZE)
		return false;
	for (off_t done = 0; done < status.st_size; done += sizeof(block)) {
		size_t size = MIN(sizeof(block), (size_t)(status.st_size - done));

		if (read_at(fd, block, size, done))
			return false;
		checksum = crc32(checksum, block, size);
	}
	return checksum == wanted;
}

struct debuglink {
	const struct elf_file *elf;
	uint32_t checksum;
	char build_id[BUILD_ID_TEXT_SIZE];
};

static struct elf_file *accept_link(int fd, const struct debuglink *link)
{
	struct elf_file *debug = debug_file_if_id(if_trusted(fd, link->elf), link->build_id);

	if (!debug || has_checksum(debug->fd, link->checksum))
		return debug;
	elf_file_close(debug);
	return NULL;
}

/* The places are those that GDB's manual gives, under "Debugging Information in Separate Files". */
static struct elf_file *open_by_link(struct debuglink *link, const struct debug_search *search,
				     struct debug_place *place)
{
	struct cursor cursor = section_cursor(link->elf, ".gnu_debuglink");
	const char *name = cursor_string(&cursor), *path = search->path, *folder;
	int length = folder_length(path), root;

	cursor_skip(&cursor, -(strlen(name) + 1) % 4);
	link->checksum = cursor_u32(&cursor);
	if (cursor.failed || strchr(name, '/'))
		return NULL;

	struct elf_file *debug =
		accept_link(open_at(place, search->root, "%.*s%s", length, path, name), link);

	if (!debug)
		debug = accept_link(
			open_at(place, search->root, "%.*s.debug/%s", length, path, name), link);
	for (size_t i = 0; !debug && (folder = nth_folder(search, i, &root)); i++) {
		debug = accept_link(open_at(place, root, "%s%.*s%s", folder, length, path, name),
				    link);
		if (!debug && i < search->folder_count)
			debug = accept_link(open_at(place, root, "%s/%s", folder, name), link);
	}
	return debug;
}

struct elf_file *debug_file_open(const struct elf_file *elf, const struct debug_search *search,
				 struct debug_place *place)
{
	struct debuglink link = { .elf = elf };

	elf_file_build_id(elf, link.build_id);
	return open_by_id(elf, link.build_id, search, place) ?: open_by_link(&link, search, place);
}

/* The section holds a path, and then the build id. */
static const char *read_shared_link(const struct elf_file *debug, char id[BUILD_ID_TEXT_SIZE])
{
	struct cursor cursor = section_cursor(debug, ".gnu_debugaltlink");
	const char *path = cursor_string(&cursor);

	build_id_text(cursor.at, cursor.left, id);
	return id[0] ? path : read_debug_sup(debug, false, id);
}

void debug_file_shared_id(const struct elf_file *debug, char id[BUILD_ID_TEXT_SIZE])
{
	read_shared_link(debug, id);
}

struct elf_file *debug_file_open_shared(const struct elf_file *debug,
					const struct debug_search *search,
					const struct debug_place *place)
{
	char id[BUILD_ID_TEXT_SIZE];
	const char *path = read_shared_link(debug, id);
	int length = path[0] == '/' ? 0 : folder_length(place->path);
	struct debug_place found;
	struct elf_file *shared = open_by_id(debug, id, search, &found);

	if (shared || !id[0])
		return shared;

	int fd = open_at(&found, place->root, "%.*s%s", length, place->path, path);

	return debug_file_if_id(if_trusted(fd, debug), id);
}

static bool is_at(int fd, const char *path)
{
	struct stat held, found;

	return !fstat(fd, &held) && !stat(path, &found) && held.st_dev == found.st_dev &&
	       held.st_ino == found.st_ino;
}

bool debug_file_is_on_host(const struct elf_file *elf, const struct debug_search *search)
{
	return (search->root < 0 || is_at(search->root, "/")) && is_at(elf->fd, search->path);
}
