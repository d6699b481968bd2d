// SPDX-License-Identifier: BSD-2-Clause
/*
 * A file's frames are named long after they were sampled, and by then the file may have been
 * deleted or unmounted. So we hold the file. But holding it must not change what a job can do: a
 * deleted file's space has to come back, and umount has to succeed. A file goes through these
 * states:
 *
 *	held      we can read it, through a descriptor or a copy
 *	pinned    held, and the BPF program has its id
 *	unwanted  held, unused, and in a job's way, so its frames are being named early
 *	closed    its names are cached, and it cannot be read until it is added again
 *	released  no slice needs it, but it keeps its id, tables and names in case it returns
 *
 * Each file has one "user", a process that is known to map it. That is cheaper than counting all
 * mappings. If the user ends while other processes still map the file, their next sample adds and
 * pins it again.
 */
#include "user/process/files.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"
#include "user/process/held_files.h"

/* One stall may be the fault of a single file, so it takes two to blame the device. */
#define STALLS_PER_DEVICE 2

/* Released files that keep their ids, and with them their tables and names, in case they return. */
#define MAX_RELEASED 1024

/* The kernel reports no dlclose(), so a file that has had no samples for this long is unpinned. */
#define MAX_IDLE_TIME (30 * NSEC_PER_SEC)

#define FIRST_FREE_ID (FILE_VDSO32 + 1)

static uint64_t hash_key(const struct file_key *key)
{
	return XXH3_64bits(key, sizeof(*key)) >> 1;
}

static struct file *create_file(struct files *files, const struct file_key *key, const char *path)
{
	size_t length = strlen(path) - (ends_with(path, DELETED) ? strlen(DELETED) : 0);
	AUTO_FREE struct file *file = calloc(1, sizeof(*file) + length + 1);

	if (!file || files->by_id.count > FRAME_MAX_FILE)
		return NULL;
	while (hashmap_find(&files->by_id, files->next_id))
		files->next_id = (files->next_id + 1) & FRAME_MAX_FILE;
	*file = (struct file){ .key = *key, .id = files->next_id, .fd = -1 };
	memcpy(file->path, path, length);
	file->path[length] = '\0';
	if (hashmap_put_pointer(&files->by_id, file->id, file))
		return NULL;
	files->next_id = (files->next_id + 1) & FRAME_MAX_FILE;

	/* If this fails, the only harm is that the file gets a second id when it is added again. */
	hashmap_put_pointer(&files->by_key, hash_key(key), file);
	return TAKE(file);
}

static struct file *hold(struct files *files, const struct file_key *key, const char *path)
{
	struct file *file = hashmap_get_pointer(&files->by_key, hash_key(key));

	if (vector_reserve(&files->held, 1))
		return NULL;
	if (!file || memcmp(&file->key, key, sizeof(*key)) != 0)
		file = create_file(files, key, path);
	else if (!file->held)
		remove_from(&files->released, file);
	if (!file || file->held)
		return file;
	file->held = true;
	if (file->id >= FIRST_FREE_ID)
		files->held.items[files->held.count++] = file;
	return file;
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

/*
 * A sandboxed service sees the machine's folders through bind mounts. If the same file is on our
 * own root mount, use it there, where a plain descriptor keeps nothing busy.
 */
static void prefer_own_root(const struct files *files, const struct file_status *status,
			    const char *path, int *fd)
{
	if (status->key.device != files->own_root.key.device ||
	    status->mount == files->own_root.mount)
		return;

	AUTO_CLOSE int ours = open_cached(-1, path);
	struct file_status same;

	if (ours < 0 || file_status(ours, &same) || same.mount != files->own_root.mount ||
	    memcmp(&same.key, &status->key, sizeof(same.key)) != 0)
		return;
	close(*fd);
	*fd = take_fd(&ours);
}

/* Takes over the descriptors in @found. If it has none, the file gets @unfound as its key. */
static struct file *add(struct files *files, const char *path, struct file_key unfound,
			struct found_file found)
{
	AUTO_CLOSE int fd = found.fd;
	AUTO_CLOSE int root = found.root;
	struct file_status status;

	if (fd < 0 || file_status(fd, &status))
		return hold(files, &unfound, path);

	struct file *file = hold(files, &status.key, path);

	if (!file || file->fd >= 0 || file->copy.extent >= COPY_CODE)
		return file;
	prefer_own_root(files, &status, path, &fd);
	found.fd = take_fd(&fd);
	found.root = take_fd(&root);
	if (held_open(files, file, found) && !file->copy_asked) {
		file->copy_asked = clock_ns(CLOCK_MONOTONIC);
		file->wants_copy = files->may_want_copies = true;
	}
	file->is_closed = false;
	file->modified = status.modified;
	file->owner = status.owner;
	file->group = status.group;
	return file;
}

int files_add(struct files *files, const struct backing *backing, struct found_file found)
{
	/* A deleted file's inode number is soon reused, so its path is made part of its key. */
	struct file_key unfound = { .inode = backing->inode,
				    .change_time =
					    XXH3_64bits(backing->path, strlen(backing->path)),
				    .device = backing->device };
	struct file *file = add(files, backing->path, unfound, found);

	if (!file)
		return -ENOMEM;
	file->mapped_inode = backing->inode;
	file->mapped_device = backing->device;
	file->is_of_new_process = backing->time;
	if (file->wants_copy && files->being_copied != file)
		held_copy_if_cached(files, file, found.pid);

	/* If this fails, the file is only closed sooner. */
	hashmap_put(&files->by_inode, hash_inode(backing->device, backing->inode), file->id);
	return (int)file->id;
}

struct files *files_create(size_t max_open)
{
	static const char *const fixed[FIRST_FREE_ID] = {
		"", [FILE_VDSO] = "[vdso]", [FILE_VDSO32] = "[vdso32]"
	};
	struct files *files = calloc(1, sizeof(*files));
	AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);

	if (!files)
		return NULL;
	files->max_open = MAX(max_open, 1);
	files->last_cut = clock_ns(CLOCK_MONOTONIC);
	file_status(root, &files->own_root);
	for (uint32_t id = 0; id < ARRAY_SIZE(fixed); id++) {
		struct found_file found = { id == FILE_VDSO ? copy_vdso() : -1, .root = -1 };

		if (!add(files, fixed[id], (struct file_key){ .change_time = id }, found)) {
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
	hashmap_for_each(entry, &files->by_id) {
		struct file *file = entry->pointer;

		held_close(files, file);
		free(file);
	}
	hashmap_deinit(&files->by_inode);
	vector_deinit(&files->unwanted);
	hashmap_deinit(&files->by_id);
	hashmap_deinit(&files->by_key);
	vector_deinit(&files->held);
	vector_deinit(&files->released);
	vector_deinit(&files->roots);
	hashmap_deinit(&files->stalls);
	free(files);
}

bool files_has(const struct files *files, const struct backing *backing)
{
	const struct file *file = held_find(files, backing->file);

	return file->id && file->held && !file->is_closed && file->mapped_inode == backing->inode;
}

int files_held_fd(const struct files *files, const struct backing *backing)
{
	const struct hashmap_entry *entry =
		hashmap_find(&files->by_inode, hash_inode(backing->device, backing->inode));
	const struct file *file = entry ? held_find(files, entry->number) : NULL;

	return file && file->mapped_device == backing->device ? file->fd : -1;
}

void files_get(const struct files *files, uint32_t id, struct file_ref *ref)
{
	const struct file *file = held_find(files, id);
	bool is_copy = file->fd < 0 && file->copy.extent;

	*ref = (struct file_ref){
		.path_fd = is_copy ? file->copy.fd : file->fd,
		.debug_copy = file->debug_copy.extent ? file->debug_copy.fd : -1,
		.root = file->root ? file->root->fd : -1,
		.key = file->key,
		.modified = file->modified,
		.fingerprint = file->fingerprint,
		.is_copy = is_copy,
		.owner = file->owner,
		.group = file->group,
	};
	snprintf(ref->path, sizeof(ref->path), "%s", file->path);
}

void files_get_to_read(struct files *files, uint32_t id, enum copy_extent needed,
		       struct file_ref *ref)
{
	struct file *file = held_find(files, id);

	if (file->fd < 0 && file->hold == HOLD_BUSY && file->copy.extent < needed && file->held &&
	    !file->is_closed && !process_is_gone(file->user.pid))
		held_reopen(files, file);
	files_get(files, id, ref);
	ref->prefers_path = ref->is_copy && needed == COPY_WHOLE && file->copy.extent < COPY_WHOLE;
}

void files_set_fingerprint(struct files *files, uint32_t id, uint64_t fingerprint)
{
	struct file *file = held_find(files, id);

	file->fingerprint = file->fingerprint ?: fingerprint;
}

bool files_match(const struct files *files, uint32_t id, const struct file_key *key)
{
	const struct file *file = held_find(files, id);

	return file->key.size == key->size && file->key.change_time == key->change_time;
}

static uint64_t stalls_on_device(const struct files *files, const struct file *file)
{
	const struct hashmap_entry *entry = hashmap_find(&files->stalls, file->key.device);

	return entry ? entry->number : 0;
}

void files_set_stalled(struct files *files, uint32_t id)
{
	struct file *file = held_find(files, id);

	/* A file that was closed for lack of descriptors may have stalled anywhere on its path. */
	if (!file->stalled && (file->fd >= 0 || file->hold == HOLD_BUSY))
		file->blames_device = !hashmap_put(&files->stalls, file->key.device,
						   stalls_on_device(files, file) + 1);
	file->stalled = true;
}

void files_give_up(struct files *files, uint32_t id)
{
	held_find(files, id)->stalled = true;
}

bool files_is_stalled(const struct files *files, uint32_t id)
{
	const struct file *file = held_find(files, id);

	return file->stalled || stalls_on_device(files, file) >= STALLS_PER_DEVICE;
}

void files_pin(struct files *files, uint32_t id, struct file_user user)
{
	struct file *file = held_find(files, id);

	/*
	 * Keep the first user. Short-lived users drop out, so in time the file has a long-lived
	 * one.
	 */
	if (file->pinned)
		return;
	held_set_wanted(files, file);
	file->pinned = true;
	file->user = user;
	file->is_idle = false;
	file->last_used = clock_ns(CLOCK_MONOTONIC);
	file->sampled = files->last_cut;
}

bool files_is_pinned(const struct files *files, uint32_t id)
{
	return held_find(files, id)->pinned;
}

size_t files_unpin(struct files *files, int slice, const struct processes *processes)
{
	size_t unpinned = 0;

	vector_for_each(held, &files->held) {
		struct file *file = *held;

		if (!file->pinned)
			continue;
		file->needed_until = slice;
		file->pinned = files->last_cut - file->sampled < MAX_IDLE_TIME && processes &&
			       held_find_use(file, processes);
		unpinned += !file->pinned;
	}
	files->last_cut = clock_ns(CLOCK_MONOTONIC);
	return unpinned;
}

void files_close(struct files *files, uint32_t id)
{
	struct file *file = held_find(files, id);

	held_close(files, file);
	file->is_closed = true;
}

bool files_is_closed(const struct files *files, uint32_t id)
{
	const struct file *file = held_find(files, id);

	return file->held && file->is_closed;
}

void files_need(struct files *files, uint32_t id, int slice)
{
	struct file *file = held_find(files, id);

	file->needed_until = MAX(file->needed_until, slice);
	file->sampled = files->last_cut;
}

static void forget(struct files *files, struct file *file)
{
	uint64_t stalls = stalls_on_device(files, file) - file->blames_device;

	if (stalls)
		hashmap_put(&files->stalls, file->key.device, stalls);
	else
		hashmap_remove(&files->stalls, file->key.device);
	if (hashmap_get_pointer(&files->by_key, hash_key(&file->key)) == file)
		hashmap_remove(&files->by_key, hash_key(&file->key));
	hashmap_remove(&files->by_id, file->id);
	files->forgotten++;
	free(file);
}

/*
 * A stalled file is forgotten, so that it is tried again if its server recovers. So is a file that
 * was never found, because its key may not identify it.
 */
static void release(struct files *files, struct file *file)
{
	uint64_t inode = hash_inode(file->mapped_device, file->mapped_inode);
	const struct hashmap_entry *entry = hashmap_find(&files->by_inode, inode);

	if (entry && entry->number == file->id)
		hashmap_remove(&files->by_inode, inode);
	held_close(files, file);
	file->held = false;
	if (!file->key.size || files_is_stalled(files, file->id) ||
	    vector_push(&files->released, file))
		forget(files, file);
}

size_t files_release(struct files *files, int slice)
{
	file_list *released = &files->released;
	size_t before = files->held.count, kept = 0;

	vector_for_each(held, &files->held)
		if ((*held)->pinned || (*held)->needed_until > slice)
			files->held.items[kept++] = *held;
		else
			release(files, *held);
	files->held.count = kept;

	size_t excess = released->count - MIN(released->count, MAX_RELEASED);

	for (size_t i = 0; i < excess; i++)
		forget(files, released->items[i]);
	if (excess)
		vector_move(released->items, &released->count, vector_item_size(released), 0,
			    excess, NULL, 0);
	return before - kept;
}

bool files_is_held(const struct files *files, uint32_t id)
{
	const struct file *file = held_find(files, id);

	return file->id && file->held;
}

uint64_t files_forgotten(const struct files *files)
{
	return files->forgotten;
}
