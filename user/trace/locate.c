// SPDX-License-Identifier: BSD-2-Clause
#include "user/trace/locate.h"

#include <fcntl.h>

#include "base/fs.h"
#include "base/text.h"
#include "base/util.h"
#include "user/process/open_mapped.h"
#include "user/trace/names.h"
#include "user/trace/needed.h"

#define PROC_PATH_SIZE 32

enum {
	LOCATE_PROGRAM = NEEDED_FIRST_FREE_KIND,
	LOCATE_LIBRARY, /* in ->text; for a COMMAND, its path is at NEEDED_PATH() */
	OPEN_LAST,
};

#define NEEDED_PATH(message) ((message)->data + PATH_MAX)

/* In the broker: the file that was located last. */
static struct {
	struct located file;
	struct debug_search search;
	struct debug_place place;
} last = { .file.fd = -1, .search = { .path = last.file.path, .root = -1 } };

static int open_ours(const char *path, struct located *found)
{
	if (!realpath(path, found->path))
		return -errno;
	found->fd = open(found->path, O_PATH | O_CLOEXEC);
	return found->fd < 0 ? -errno : 0;
}

/* Whether @library has to be found among those that COMMAND's program is linked to. */
static bool is_found_by_loader(const struct plan_request *request, const char *library)
{
	return !request->pids.count && library && !strchr(library, '/');
}

/* This works for a program that has been deleted or replaced, too. */
static int open_program(uint32_t pid, struct located *found)
{
	char link[PROC_PATH_SIZE];

	snprintf(link, sizeof(link), "/proc/%u/exe", pid);
	if (readlink(link, found->path, sizeof(found->path) - 1) < 0)
		return -errno;
	found->fd = open(link, O_PATH | O_CLOEXEC);
	return found->fd < 0 ? -errno : 0;
}

static int open_library(uint32_t pid, const char *library, struct located *found)
{
	CLEANUP(mapping_set_deinit) mapping_set mappings = {};
	int err = mapping_set_read(&mappings, pid);

	vector_for_each(mapping, &mappings) {
		if (!mapping->backing->inode || !names_is_library(mapping->backing->path, library))
			continue;

		struct found_file file = open_mapped(&(struct mapped_file){ *mapping, .tid = pid });

		cleanup_close(&file.root);
		snprintf(found->path, sizeof(found->path), "%s", mapping->backing->path);
		found->fd = file.fd;
		return MIN(file.fd, 0);
	}
	return err ?: -ENOENT;
}

static int locate_in_process(uint32_t pid, const char *library, struct located *found, int *root)
{
	char link[PROC_PATH_SIZE];

	snprintf(link, sizeof(link), "/proc/%u/root", pid);
	*root = open(link, O_PATH | O_CLOEXEC);
	if (*root < 0)
		return -errno;
	if (!library)
		return open_program(pid, found);

	int err = open_library(pid, library, found);

	/* A path that is not mapped may be a symbolic link, or a library that is loaded later. */
	if (err != -ENOENT || !strchr(library, '/'))
		return err;
	if (library[0] != '/')
		return open_ours(library, found);
	snprintf(found->path, sizeof(found->path), "%.*s", PATH_MAX - 1, library);
	found->fd = open_path_in(*root, library, 0);
	return MIN(found->fd, 0);
}

static bool is_in_a_pattern(const struct plan_request *request, const char *library)
{
	vector_for_each(pattern, &request->patterns)
		if (starts_with(*pattern, library) &&
		    names_separator(*pattern) == *pattern + strlen(library))
			return true;
	return false;
}

/* Probes can be set in whatever this finds, so it must be a file that the user has named. */
static int find(const struct plan_request *request, size_t nth, const char *library,
		const char *needed)
{
	located_deinit(&last.file);
	cleanup_close(&last.search.root);
	last.file = (struct located){ .fd = -1 };
	last.search.root = -1;
	if (library && !is_in_a_pattern(request, library))
		return -EPERM;
	if (request->pids.count)
		return locate_in_process(request->pids.items[nth % request->pids.count], library,
					 &last.file, &last.search.root);
	if (!is_found_by_loader(request, library))
		return open_ours(library ?: request->program, &last.file);
	return names_is_library(needed, library) ? open_ours(needed, &last.file) : -EPERM;
}

static int serve_location(const struct plan_request *request, struct broker_message *message)
{
	NEEDED_PATH(message)[PATH_MAX - 1] = '\0';

	int err =
		find(request, message->index,
		     message->kind == LOCATE_LIBRARY ? message->text : NULL, NEEDED_PATH(message));

	memcpy(message->text, last.file.path, sizeof(message->text));
	return err ?: broker_copy(last.file.fd);
}

int locate_serve(void *context, struct broker_message *message)
{
	const struct plan_request *request = context;

	if (message->kind == LOCATE_PROGRAM || message->kind == LOCATE_LIBRARY)
		return serve_location(request, message);
	if (message->kind == OPEN_LAST)
		return reopen_regular(last.file.fd);
	if (message->kind >= SIDE_FIRST_FREE_KIND)
		return request->pids.count ? -EINVAL :
					     needed_serve((void *)request->program, message);
	return side_file_serve(&(struct side_files){ last.file.fd, &last.search, &last.place },
			       message);
}

int locate(const struct plan_request *request, size_t nth, const char *library,
	   struct located *found)
{
	struct broker_message message = { .kind = library ? LOCATE_LIBRARY : LOCATE_PROGRAM,
					  .index = nth };
	int err = is_found_by_loader(request, library) ?
			  needed_find(request->program, library, NEEDED_PATH(&message)) :
			  0;

	if (snprintf(message.text, PATH_MAX, "%s", library ?: "") >= PATH_MAX)
		err = -ENAMETOOLONG;
	found->fd = err ?: broker_ask(locate_serve, (void *)request, &message);
	memcpy(found->path, message.text, sizeof(found->path));
	return MIN(found->fd, 0);
}

int locate_open_last(void)
{
	return broker_ask(locate_serve, NULL, &(struct broker_message){ .kind = OPEN_LAST });
}

void located_deinit(struct located *found)
{
	cleanup_close(&found->fd);
}
