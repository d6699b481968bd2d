// SPDX-License-Identifier: BSD-2-Clause
#include "user/process/files.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/interner.h"
#include "base/text.h"
#include "base/util.h"

#define DELETED " (deleted)"

/* One may be a single slow file. */
#define STALLS_PER_DEVICE 2

struct file {
	char *path;
	int fd, root;
	uint64_t modified, fingerprint;
	bool stalled;
};

struct root_identity {
	uint64_t mount, inode;
};

struct files {
	struct interner keys; /* of struct file_key; the numbers are the ids */
	VECTOR(struct file) list;
	size_t open, max_open, next_to_close;

	struct interner root_identities; /* ours is the first */
	VECTOR(int) roots;
	struct hashmap stalls; /* by device */
};

static int intern_file(struct files *files, const struct file_key *key, const char *path)
{
	int id = interner_find(&files->keys, key, sizeof(*key));

	if (id >= 0)
		return id;

	size_t length = strlen(path) - (ends_with(path, DELETED) ? strlen(DELETED) : 0);
	AUTO_FREE char *copy = strndup(path, length);

	if (!copy || files->list.count > FRAME_MAX_FILE || vector_reserve(&files->list, 1))
		return -ENOMEM;
	id = interner_add(&files->keys, key, sizeof(*key));
	if (id >= 0)
		files->list.items[files->list.count++] =
			(struct file){ .path = TAKE(copy), .fd = -1, .root = -1 };
	return id;
}

/* Takes over @fd, and returns our one descriptor of that folder, or -1 for our own root. */
static int intern_root(struct files *files, int fd)
{
	AUTO_CLOSE int owned = fd;
	struct file_status status;

	if (owned < 0 || file_status(owned, &status))
		return -1;

	struct root_identity identity = { status.mount, status.key.inode };
	int index = interner_find(&files->root_identities, &identity, sizeof(identity));

	if (index >= 0 && (size_t)index < files->roots.count)
		return files->roots.items[index];

	/* Without its root, a file only misses the debug data that is inside its container. */
	if (files->roots.count > files->max_open / 2 || vector_reserve(&files->roots, 1) ||
	    interner_add(&files->root_identities, &identity, sizeof(identity)) < 0)
		return -1;
	files->roots.items[files->roots.count] = files->roots.count ? take_fd(&owned) : -1;
	return files->roots.items[files->roots.count++];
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

/* Takes over the descriptors. @unfound is the key to use if there are none. */
static int add(struct files *files, const char *path, struct file_key unfound,
	       struct found_file found)
{
	AUTO_CLOSE int fd = found.fd;
	int root = intern_root(files, found.root);
	struct file_status status;

	if (fd < 0 || file_status(fd, &status))
		return intern_file(files, &unfound, path);

	int id = intern_file(files, &status.key, path);

	if (id < 0 || files->list.items[id].fd >= 0)
		return id;
	while (files->open >= files->max_open) {
		size_t old = files->next_to_close++ % files->list.count;

		if (old != FILE_VDSO && files->list.items[old].fd >= 0) {
			close(take_fd(&files->list.items[old].fd));
			files->open--;
		}
	}
	files->list.items[id].fd = take_fd(&fd);
	files->list.items[id].root = root;
	files->list.items[id].modified = status.modified;
	files->open += id != FILE_VDSO;
	return id;
}

int files_add(struct files *files, const struct backing *backing, struct found_file found)
{
	return add(files, backing->path,
		   (struct file_key){ .inode = backing->inode, .device = backing->device }, found);
}

struct files *files_create(size_t max_open)
{
	static const char *const fixed[] = {
		"", [FILE_VDSO] = "[vdso]", [FILE_VDSO32] = "[vdso32]"
	};
	struct files *files = calloc(1, sizeof(*files));

	if (!files)
		return NULL;
	files->max_open = MAX(max_open, 1);
	intern_root(files, open("/", O_PATH | O_CLOEXEC));
	for (uint32_t id = 0; id < ARRAY_SIZE(fixed); id++) {
		struct found_file found = { id == FILE_VDSO ? copy_vdso() : -1, -1 };

		if (add(files, fixed[id], (struct file_key){ .change_time = id }, found) < 0 ||
		    !files->roots.count) {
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
	vector_for_each(root, &files->roots)
		cleanup_close(root);
	vector_deinit(&files->list);
	vector_deinit(&files->roots);
	interner_deinit(&files->keys);
	interner_deinit(&files->root_identities);
	hashmap_deinit(&files->stalls);
	free(files);
}

static const struct file_key *key_of(const struct files *files, uint32_t id)
{
	return interner_data(&files->keys, id);
}

void files_get(const struct files *files, uint32_t id, struct file_ref *ref)
{
	const struct file *file = &files->list.items[id];

	*ref = (struct file_ref){ file->fd,	  file->root,	     *key_of(files, id),
				  file->modified, file->fingerprint, "" };
	snprintf(ref->path, sizeof(ref->path), "%s", file->path);
}

void files_set_fingerprint(struct files *files, uint32_t id, uint64_t fingerprint)
{
	if (!files->list.items[id].fingerprint)
		files->list.items[id].fingerprint = fingerprint;
}

bool files_match(const struct files *files, uint32_t id, const struct file_key *key)
{
	return key_of(files, id)->size == key->size &&
	       key_of(files, id)->change_time == key->change_time;
}

static uint64_t stalls_on_device(const struct files *files, uint32_t id)
{
	const struct hashmap_entry *entry = hashmap_find(&files->stalls, key_of(files, id)->device);

	return entry ? entry->number : 0;
}

void files_set_stalled(struct files *files, uint32_t id)
{
	if (files->list.items[id].stalled)
		return;
	files->list.items[id].stalled = true;
	hashmap_put(&files->stalls, key_of(files, id)->device, stalls_on_device(files, id) + 1);
}

void files_give_up(struct files *files, uint32_t id)
{
	files->list.items[id].stalled = true;
}

bool files_is_stalled(const struct files *files, uint32_t id)
{
	return files->list.items[id].stalled || stalls_on_device(files, id) >= STALLS_PER_DEVICE;
}
