// SPDX-License-Identifier: BSD-2-Clause
#include "symbolize/debug_file.h"

#include <errno.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/cursor.h"
#include "base/fs.h"
#include "base/util.h"

#define MAX_LINK_SIZE (PATH_MAX + 64)

/* The checksum needs the whole file to be read, and anyone can make a huge sparse file for free. */
#define MAX_LINKED_FILE_SIZE (8192 * MIB)

/* Asks the broker for a side file, and sets *@index to the place where it was found. */
static int ask(struct side_files *files, uint32_t kind, const char *text, uint32_t *index)
{
	struct broker_message message = { .kind = kind, .index = *index };

	if (snprintf(message.text, PATH_MAX, "%s", text) >= PATH_MAX)
		return -ENAMETOOLONG;

	int fd = broker_ask(side_file_serve, files, &message);

	*index = message.index;
	return fd;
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

static struct elf_file *open_by_id(struct side_files *files, uint32_t kind, const char *id)
{
	struct elf_file *debug = NULL;
	int fd;

	for (uint32_t i = 0; id[0] && !debug && (fd = ask(files, kind, id, &i)) >= 0; i++)
		debug = debug_file_if_id(fd, id);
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

static struct elf_file *open_by_link(const struct elf_file *elf, struct side_files *files,
				     const char *id)
{
	struct cursor cursor = section_cursor(elf, ".gnu_debuglink");
	const char *name = cursor_string(&cursor);

	cursor_skip(&cursor, -(strlen(name) + 1) % 4);

	uint32_t checksum = cursor_u32(&cursor);
	int fd;

	for (uint32_t i = 0; !cursor.failed && (fd = ask(files, SIDE_DEBUG_BY_LINK, name, &i)) >= 0;
	     i++) {
		struct elf_file *debug = debug_file_if_id(fd, id);

		if (debug && has_checksum(debug->fd, checksum))
			return debug;
		elf_file_close(debug);
	}
	return NULL;
}

struct elf_file *debug_file_open(const struct elf_file *elf, const struct debug_search *search,
				 struct debug_place *place)
{
	struct side_files files = { elf->fd, search, place };
	char id[BUILD_ID_TEXT_SIZE];

	elf_file_build_id(elf, id);
	return open_by_id(&files, SIDE_DEBUG_BY_ID, id) ?:
		       open_by_link(elf, &files, id)	?:
		       debug_file_if_id(ask(&files, SIDE_DEBUG_COPY, "", &(uint32_t){ 0 }), id);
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

static int open_by_path(const struct elf_file *dwarf, struct side_files *files, uint32_t kind,
			const char *path)
{
	uint32_t is_debug_file = dwarf->fd != files->profiled;

	return ask(files, kind, path, &is_debug_file);
}

struct elf_file *debug_file_open_shared(const struct elf_file *dwarf, struct side_files *files)
{
	char id[BUILD_ID_TEXT_SIZE];
	const char *path = read_shared_link(dwarf, id);

	if (!id[0])
		return NULL;
	return open_by_id(files, SIDE_SHARED_BY_ID, id) ?:
		       debug_file_if_id(open_by_path(dwarf, files, SIDE_SHARED_BY_PATH, path), id);
}

int debug_file_open_split(const struct elf_file *dwarf, struct side_files *files, const char *path)
{
	return open_by_path(dwarf, files, SIDE_SPLIT_UNIT, path);
}
