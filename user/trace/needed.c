// SPDX-License-Identifier: BSD-2-Clause
#include "user/trace/needed.h"

#include <sys/stat.h>

#include "base/cursor.h"
#include "base/fs.h"
#include "base/memory_stream.h"
#include "base/text.h"
#include "base/util.h"
#include "user/trace/names.h"
#include "user/trace/object.h"

/* The largest desktop programs load a few hundred. */
#define MAX_LIBRARIES 4096

#define MAX_TABLE_SIZE (256 * MIB)

#define DEFAULT_FOLDERS "/lib64:/usr/lib64:/lib:/usr/lib"

/* What ldconfig writes, as it has since glibc 2.32. */
#define CACHE_PATH	  "/etc/ld.so.cache"
#define CACHE_MAGIC	  "glibc-ld.so.cache1.1"
#define CACHE_HEADER_REST 24

struct loaded {
	char *path;
	char *inherited; /* the DT_RPATH folders of the files that led to it */
};

struct walk {
	VECTOR(struct loaded) queue;
	struct interner seen; /* the names that have been asked for */
	char_vector cache;
};

/* The parts of one file's dynamic section that concern its libraries. */
struct dynamic {
	struct elf_file *elf;
	VECTOR(const char *) needed;
	char *rpath, *runpath; /* or NULL */
};

static int open_for(const char *program, const char *path)
{
	struct stat status;

	if (!program)
		return open_regular(path);
	return stat(program, &status) ? -errno : side_file_if_readable(open_regular(path), &status);
}

int needed_serve(void *program, struct broker_message *message)
{
	char real[PATH_MAX];

	switch (message->kind) {
	case NEEDED_FILE:
		return open_for(program, message->text);
	case NEEDED_REAL_PATH:
		if (!realpath(message->text, real))
			return -errno;
		snprintf(message->text, sizeof(message->text), "%s", real);
		return BROKER_DONE;
	case NEEDED_LOADER_CACHE:
		return open_regular(CACHE_PATH);
	default:
		return -EINVAL;
	}
}

static int ask(struct broker_message *message, uint32_t kind, const char *path)
{
	*message = (struct broker_message){ .kind = kind };
	snprintf(message->text, sizeof(message->text), "%s", path);
	return broker_ask(needed_serve, NULL, message);
}

/* As realpath(). */
static const char *real_path(const char *path, char real[PATH_MAX])
{
	struct broker_message message;

	if (ask(&message, NEEDED_REAL_PATH, path) != BROKER_DONE)
		return NULL;
	return memcpy(real, message.text, PATH_MAX);
}

static struct elf_file *open_native(const char *path)
{
	struct broker_message message;
	AUTO_CLOSE int fd = ask(&message, NEEDED_FILE, path);
	struct elf_file *elf = NULL;

	if (fd >= 0 && !elf_file_open(fd, &elf) && !object_is_native(elf))
		elf_file_close(TAKE(elf));
	return elf;
}

static bool is_loadable(const char *path)
{
	struct elf_file *elf = open_native(path);
	bool opens = elf;

	elf_file_close(elf);
	return opens;
}

/* Replaces each $ORIGIN with the folder of @path. Returns NULL if out of memory. */
static char *expand_origin(const char *folders, const char *path)
{
	int folder_length = (int)(base_name(path) - path);
	char *text = NULL;
	size_t size;
	FILE *out = memory_stream_open(&text, &size);

	while (out && *folders) {
		const char *token = folders[1] == '{' ? "${ORIGIN}" : "$ORIGIN";

		if (starts_with(folders, token)) {
			fprintf(out, "%.*s.", folder_length, path);
			folders += strlen(token);
		} else {
			fputc(*folders++, out);
		}
	}
	if (!out || fclose(out))
		free(TAKE(text));
	return text;
}

static int take_entry(struct dynamic *dynamic, int64_t tag, const char *text, const char *path)
{
	char **folders = tag == DT_RPATH ? &dynamic->rpath : &dynamic->runpath;

	if (tag == DT_NEEDED)
		return vector_push(&dynamic->needed, text);
	if ((tag != DT_RPATH && tag != DT_RUNPATH) || *folders)
		return 0;
	*folders = expand_origin(text, path);
	return *folders ? 0 : -ENOMEM;
}

static int dynamic_read(struct dynamic *dynamic, const char *path)
{
	dynamic->elf = open_native(path);

	const struct elf_section *section =
		dynamic->elf ? elf_file_section(dynamic->elf, ".dynamic") : NULL;

	if (!section)
		return 0;

	Elf_Data *entries = elf_file_section_data(section, MAX_TABLE_SIZE);
	const Elf_Data *strings =
		elf_file_strings(elf_file_linked(dynamic->elf, section), MAX_TABLE_SIZE);
	GElf_Dyn entry;
	int err = 0;

	for (int i = 0; !err && strings && gelf_getdyn(entries, i, &entry) && entry.d_tag; i++)
		if (entry.d_un.d_val < strings->d_size)
			err = take_entry(dynamic, entry.d_tag,
					 (const char *)strings->d_buf + entry.d_un.d_val, path);
	return err;
}

static void dynamic_deinit(struct dynamic *dynamic)
{
	free(dynamic->rpath);
	free(dynamic->runpath);
	vector_deinit(&dynamic->needed);
	elf_file_close(dynamic->elf);
}

static bool search_folders(const char *folders, const char *name, char path[PATH_MAX])
{
	while (folders && *folders) {
		int length = (int)strcspn(folders, ":");

		if (snprintf(path, PATH_MAX, "%.*s/%s", length ?: 1, length ? folders : ".", name) <
			    PATH_MAX &&
		    is_loadable(path))
			return true;
		folders += length + (folders[length] == ':');
	}
	return false;
}

/* Leaves @cache empty if there is none, and otherwise ends it with a NUL. */
static void read_cache(char_vector *cache)
{
	struct broker_message message;
	AUTO_CLOSE int fd = ask(&message, NEEDED_LOADER_CACHE, "");
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || vector_extend(cache, (size_t)status.st_size + 1) ||
	    read_at(fd, cache->items, status.st_size, 0) || !starts_with(cache->items, CACHE_MAGIC))
		cache->count = 0;
}

static bool search_cache(const char_vector *cache, const char *name, char path[PATH_MAX])
{
	struct cursor cursor = cursor_over(cache->items, cache->count);

	cursor_skip(&cursor, strlen(CACHE_MAGIC));

	uint32_t count = cursor_u32(&cursor);

	cursor_skip(&cursor, CACHE_HEADER_REST);
	while (count-- && !cursor.failed) {
		cursor_u32(&cursor); /* flags */

		uint32_t key = cursor_u32(&cursor), value = cursor_u32(&cursor);

		cursor_u32(&cursor); /* unused */

		bool is_for_some_cpus = cursor_u64(&cursor);

		if (!is_for_some_cpus && MAX(key, value) < cache->count &&
		    !strcmp(cache->items + key, name) &&
		    snprintf(path, PATH_MAX, "%s", cache->items + value) < PATH_MAX &&
		    is_loadable(path))
			return true;
	}
	return false;
}

/* In the order that ld.so(8) gives. */
static bool resolve(const struct walk *walk, const char *rpath, const char *runpath,
		    const char *name, char path[PATH_MAX])
{
	if (strchr(name, '/'))
		return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX && is_loadable(path);
	return (!runpath && search_folders(rpath, name, path)) ||
	       search_folders(getenv("LD_LIBRARY_PATH"), name, path) ||
	       search_folders(runpath, name, path) || search_cache(&walk->cache, name, path) ||
	       search_folders(DEFAULT_FOLDERS, name, path);
}

static int enqueue(struct walk *walk, const char *path, const char *inherited)
{
	if (vector_push(&walk->queue, (struct loaded){}))
		return -ENOMEM;

	struct loaded *loaded = &walk->queue.items[walk->queue.count - 1];

	*loaded = (struct loaded){ strdup(path), strdup(inherited) };
	return loaded->path && loaded->inherited ? 0 : -ENOMEM;
}

/* Queues the libraries that @loaded needs. */
static int visit(struct walk *walk, struct loaded loaded)
{
	CLEANUP(dynamic_deinit) struct dynamic dynamic = {};
	int err = dynamic_read(&dynamic, loaded.path);
	const char *own = dynamic.rpath && !dynamic.runpath ? dynamic.rpath : "";
	AUTO_FREE char *rpath = format_text("%s%s%s", own, *own ? ":" : "", loaded.inherited);
	char path[PATH_MAX];

	if (err || !rpath)
		return -ENOMEM;
	vector_for_each(name, &dynamic.needed) {
		if (walk->queue.count == MAX_LIBRARIES ||
		    interner_find(&walk->seen, *name, strlen(*name)) >= 0 ||
		    !resolve(walk, rpath, dynamic.runpath, *name, path))
			continue;
		if (interner_add(&walk->seen, *name, strlen(*name)) < 0 ||
		    enqueue(walk, path, rpath))
			return -ENOMEM;
	}
	return 0;
}

static int walk_to(struct walk *walk, const char *library, char path[PATH_MAX])
{
	for (size_t i = 0; i < walk->queue.count; i++) {
		struct loaded loaded = walk->queue.items[i];

		if (library && names_is_library(loaded.path, library)) {
			snprintf(path, PATH_MAX, "%s", loaded.path);
			return 0;
		}
		if (visit(walk, loaded))
			return -ENOMEM;
	}
	return -ENOENT;
}

static void walk_deinit(struct walk *walk)
{
	vector_for_each(loaded, &walk->queue) {
		free(loaded->path);
		free(loaded->inherited);
	}
	vector_deinit(&walk->queue);
	interner_deinit(&walk->seen);
	vector_deinit(&walk->cache);
}

int needed_find(const char *program, const char *library, char path[PATH_MAX])
{
	CLEANUP(walk_deinit) struct walk walk = {};

	read_cache(&walk.cache);
	return enqueue(&walk, real_path(program, path) ?: program, "") ?:
		       walk_to(&walk, library, path);
}

int needed_list(const char *program, char_vector *paths)
{
	CLEANUP(walk_deinit) struct walk walk = {};
	char path[PATH_MAX];

	read_cache(&walk.cache);
	if (enqueue(&walk, real_path(program, path) ?: program, "") ||
	    walk_to(&walk, NULL, path) == -ENOMEM)
		return -ENOMEM;
	vector_for_each(loaded, &walk.queue)
		if (real_path(loaded->path, path) &&
		    vector_splice(paths, paths->count, 0, path, strlen(path) + 1))
			return -ENOMEM;
	return 0;
}
