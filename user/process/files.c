// SPDX-License-Identifier: BSD-2-Clause
#include "user/process/files.h"

#include <elf.h>
#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/interner.h"
#include "base/text.h"
#include "base/util.h"

#define DELETED " (deleted)"

struct file {
	char *path;
	int fd;
	uint64_t modified; /* deleting a file moves its change time, but not this */
};

struct files {
	int vdso;
	struct interner keys; /* of struct file_key; the numbers are the ids */
	VECTOR(struct file) list;
	size_t open, max_open, next_to_close;
};

static struct file_key key_of(const struct stat *status)
{
	return (struct file_key){ status->st_ino, status->st_size, timespec_ns(status->st_ctim),
				  status->st_dev };
}

static int intern_file(struct files *files, const struct file_key *key, const char *path)
{
	int id = interner_find(&files->keys, key, sizeof(*key));

	if (id >= 0)
		return id;

	AUTO_FREE char *copy =
		strndup(path, strlen(path) - (ends_with(path, DELETED) ? strlen(DELETED) : 0));

	if (!copy || files->list.count > FRAME_MAX_FILE || vector_reserve(&files->list, 1))
		return -ENOMEM;
	id = interner_add(&files->keys, key, sizeof(*key));
	if (id >= 0)
		files->list.items[files->list.count++] =
			(struct file){ .path = TAKE(copy), .fd = -1 };
	return id;
}

/* Every 64-bit process has the same vDSO as we do. */
static int copy_vdso(void)
{
	const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);
	AUTO_CLOSE int fd = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	if (fd < 0)
		return -1;

	size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;

	return write(fd, image, size) == (ssize_t)size ? take_fd(&fd) : -1;
}

struct files *files_create(size_t max_open)
{
	static const char *const fixed[] = {
		"", [FILE_VDSO] = "[vdso]", [FILE_VDSO32] = "[vdso32]"
	};
	struct files *files = calloc(1, sizeof(*files));

	if (!files)
		return NULL;
	files->vdso = copy_vdso();
	files->max_open = MAX(max_open, 1);
	for (size_t id = 0; id < ARRAY_SIZE(fixed); id++) {
		if (intern_file(files, &(struct file_key){ .size = id }, fixed[id]) < 0) {
			files_destroy(files);
			return NULL;
		}
	}
	return files;
}

void files_destroy(struct files *files)
{
	if (!files)
		return;
	vector_for_each(file, &files->list) {
		free(file->path);
		cleanup_close(&file->fd);
	}
	cleanup_close(&files->vdso);
	vector_deinit(&files->list);
	interner_deinit(&files->keys);
	free(files);
}

static void hold(struct files *files, struct file *file, int fd)
{
	while (files->open >= files->max_open) {
		size_t id = files->next_to_close++ % files->list.count;

		if (files->list.items[id].fd >= 0) {
			close(take_fd(&files->list.items[id].fd));
			files->open--;
		}
	}
	file->fd = fd;
	files->open++;
}

int files_add(struct files *files, const struct backing *backing, int fd)
{
	AUTO_CLOSE int owned = fd;
	struct stat status;

	if (owned < 0 || fstat(owned, &status))
		return intern_file(
			files,
			&(struct file_key){ .inode = backing->inode, .device = backing->device },
			backing->path);

	struct file_key key = key_of(&status);
	int id = intern_file(files, &key, backing->path);

	if (id >= 0 && files->list.items[id].fd < 0) {
		files->list.items[id].modified = timespec_ns(status.st_mtim);
		hold(files, &files->list.items[id], take_fd(&owned));
	}
	return id;
}

int files_fd(struct files *files, uint32_t id)
{
	const struct file_key *key = interner_data(&files->keys, id);
	struct file *file = &files->list.items[id];
	struct stat status;

	if (id == FILE_VDSO && files->vdso >= 0)
		return files->vdso;
	if (!key->change_time && file->fd < 0)
		return -ENOENT;
	if (file->fd >= 0) {
		bool intact = !fstat(file->fd, &status) && (uint64_t)status.st_size == key->size &&
			      timespec_ns(status.st_mtim) == file->modified;

		return intact ? file->fd : -ESTALE;
	}

	AUTO_CLOSE int fd = open_regular(file->path);

	if (fd < 0 || fstat(fd, &status))
		return -ENOENT;

	struct file_key found = key_of(&status);

	if (memcmp(&found, key, sizeof(found)) != 0)
		return -ENOENT;
	hold(files, file, take_fd(&fd));
	return file->fd;
}

const char *files_path(const struct files *files, uint32_t id)
{
	return files->list.items[id].path;
}

bool files_match(const struct files *files, uint32_t id, const struct file_key *key)
{
	const struct file_key *ours = interner_data(&files->keys, id);

	return ours->size == key->size && ours->change_time == key->change_time;
}
