// SPDX-License-Identifier: BSD-2-Clause
#include "user/trace/locate.h"

#include <fcntl.h>

#include "base/fs.h"
#include "base/util.h"
#include "user/process/open_mapped.h"
#include "user/trace/names.h"
#include "user/trace/needed.h"

#define PROC_PATH_SIZE 32

static int open_ours(const char *path, struct located *found)
{
	if (!realpath(path, found->path))
		return -errno;
	found->fd = open(found->path, O_PATH | O_CLOEXEC);
	return found->fd < 0 ? -errno : 0;
}

static int locate_for_command(const char *program, const char *library, struct located *found)
{
	char real[PATH_MAX], needed[PATH_MAX];

	if (!library || strchr(library, '/'))
		return open_ours(library ?: program, found);
	if (!realpath(program, real))
		return -errno;
	return needed_find(real, library, needed) ?: open_ours(needed, found);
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

static int locate_in_process(uint32_t pid, const char *library, struct located *found)
{
	char root[PROC_PATH_SIZE];

	snprintf(root, sizeof(root), "/proc/%u/root", pid);
	found->root = open(root, O_PATH | O_CLOEXEC);
	if (found->root < 0)
		return -errno;
	if (!library)
		return open_program(pid, found);

	int err = open_library(pid, library, found);

	/* A path may be a link, or that of a library which it has yet to load. */
	if (err != -ENOENT || !strchr(library, '/'))
		return err;
	if (library[0] != '/')
		return open_ours(library, found);
	snprintf(found->path, sizeof(found->path), "%s", library);
	found->fd = open_path_in(found->root, library, 0);
	return MIN(found->fd, 0);
}

int locate(const struct plan_request *request, const char *library, struct located *found)
{
	*found = (struct located){ .fd = -1, .root = -1 };
	if (request->pid)
		return locate_in_process(request->pid, library, found);
	return locate_for_command(request->program, library, found);
}

void located_deinit(struct located *found)
{
	cleanup_close(&found->fd);
	cleanup_close(&found->root);
}
