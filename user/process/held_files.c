// SPDX-License-Identifier: BSD-2-Clause
#include "user/process/held_files.h"

#include "base/util.h"

/* A process that has just ended has no namespace to enter, but its parent may share that one. */
static enum hold detach(int *fd, const struct found_file *found)
{
	enum hold hold = found->pid ? hold_detach(fd, found->pid) : HOLD_LASTING;

	return hold == HOLD_BUSY && found->parent ? hold_detach(fd, found->parent) : hold;
}

/* Takes over @fd. Returns NULL for our own root. */
static struct root *get_root(struct files *files, int fd, const struct found_file *found)
{
	AUTO_CLOSE int owned = fd;
	struct file_status status;

	if (owned < 0 || file_status(owned, &status) ||
	    (status.mount == files->own_root.mount &&
	     status.key.inode == files->own_root.key.inode))
		return NULL;
	vector_for_each(root, &files->roots)
		if ((*root)->mount == status.mount && (*root)->device == status.key.device &&
		    (*root)->inode == status.key.inode) {
			(*root)->files++;
			return *root;
		}

	/* If the root is not kept, the file only misses the debug files inside its container. */
	AUTO_FREE struct root *root = malloc(sizeof(*root));

	if (!root || files->roots.count >= files->max_open / 2 || vector_push(&files->roots, root))
		return NULL;
	*root = (struct root){ status.mount, status.key.device, status.key.inode, take_fd(&owned),
			       .files = 1 };
	root->hold = detach(&root->fd, found);
	return TAKE(root);
}

static void put_root(struct files *files, struct root *root)
{
	if (!root || --root->files)
		return;
	remove_from(&files->roots, root);
	hold_close(root->fd, root->hold);
	free(root);
}

/* A chroot must not stay busy for the sake of the debug files that may be in it. */
static void drop_busy_root(struct files *files, struct file *file)
{
	if (file->root && file->root->hold == HOLD_BUSY)
		put_root(files, TAKE(file->root));
}

void held_close_original(struct files *files, struct file *file)
{
	files->open -= file->fd >= 0;

	/* Closing our own copy of the vDSO cannot block, so it is not worth starting a worker. */
	if (file->id == FILE_VDSO)
		cleanup_close(&file->fd);
	else
		hold_close(file->fd, file->hold);
	file->fd = -1;
	drop_busy_root(files, file);
}

static void drop_copy(struct files *files, struct copy *copy)
{
	if (!copy->extent)
		return;
	hold_close(copy->fd, HOLD_DETACHED);
	files->copied -= copy->bytes;
	files->open--;
	*copy = (struct copy){};
}

void held_drop_copies(struct files *files, struct file *file)
{
	file->wants_copy = false;
	drop_copy(files, &file->copy);
	drop_copy(files, &file->debug_copy);
	if (files->being_copied == file) {
		worker_pool_deinit(&files->copier);
		files->being_copied = NULL;
	}
}

size_t held_room_for_copies(const struct files *files, const struct file *file)
{
	size_t limit = file->is_of_new_process ? files->max_copied : files->max_copied / 2;

	return limit - MIN(limit, files->copied);
}

/* In a chroot, the root has to stay open anyway, while a worker looks for a debug file in it. */
void held_copy_if_cached(struct files *files, struct file *file, uint32_t pid)
{
	if (file->fd < 0 || file->hold != HOLD_BUSY || file->copy.extent ||
	    (file->root && file->root->hold == HOLD_BUSY) ||
	    file->key.size > held_room_for_copies(files, file) / 2)
		return;

	int copy = hold_copy_cached(file->fd, pid);

	if (copy < 0)
		return;
	held_close_original(files, file);
	file->copy = (struct copy){ copy, COPY_WHOLE, file->key.size };
	files->copied += file->key.size;
	files->open++;
}

static void close_file(struct files *files, struct file *file)
{
	held_drop_copies(files, file);
	held_close_original(files, file);
	file->copy_asked = 0;
}

void held_set_wanted(struct files *files, struct file *file)
{
	unwanted_list *list = &files->unwanted;

	for (size_t i = 0; file->is_unwanted; i++)
		if (list->items[i].id == file->id) {
			vector_move(list->items, &list->count, vector_item_size(list), i, 1, NULL,
				    0);
			file->is_unwanted = false;
		}
}

void held_close(struct files *files, struct file *file)
{
	held_set_wanted(files, file);
	close_file(files, file);
	put_root(files, TAKE(file->root));
}

bool held_open(struct files *files, struct file *file, struct found_file found)
{
	struct file_status before, after;

	/*
	 * Detach both at once, since the process may be about to end and its mount to be unmounted.
	 */
	file_status(found.fd, &before);
	file->hold = detach(&found.fd, &found);

	struct root *root = get_root(files, found.root, &found);

	while (files->open >= files->max_open)
		close_file(files, files->held.items[files->next_to_close++ % files->held.count]);
	put_root(files, file->root);
	file->root = root;
	file->guest_of = root && root->mount != before.mount ? found.pid : 0;
	if (file->hold != HOLD_BUSY)
		drop_busy_root(files, file);
	file->fd = found.fd;
	files->open += file->id != FILE_VDSO;
	files->may_keep_mounts_busy |= file->hold == HOLD_BUSY;
	file_status(file->fd, &after);
	return file->hold == HOLD_BUSY || after.mount != before.mount;
}

void held_reopen(struct files *files, struct file *file)
{
	struct backing *backing =
		backing_create(file->path, file->mapped_device, file->mapped_inode, 0);
	struct mapping mapping = { file->user.address, file->user.address + 1, .backing = backing };

	if (!backing)
		return;

	/* The worker checks that the content is still the same. */
	struct found_file found = open_mapped(
		&(struct mapped_file){ mapping, .tid = file->user.pid, .may_have_grown = true });
	struct file_status status;

	backing_release(backing);
	if (found.pid == file->user.pid && !file_status(found.fd, &status) &&
	    status.key.device == file->key.device) {
		held_open(files, file, found);
		return;
	}
	cleanup_close(&found.fd);
	cleanup_close(&found.root);
}

const struct mapping *held_find_use(const struct file *file, const struct processes *processes)
{
	const struct mapping *mapping =
		processes_mapping_at(processes, file->user.pid, file->user.address);

	return mapping && mapping->backing->inode == file->mapped_inode ? mapping : NULL;
}
