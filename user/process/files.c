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
 *
 * hold.h chooses how a descriptor is held. Where every choice would keep a mount busy (HOLD_BUSY),
 * the original is open only while a worker reads it. It is copied into memory once, as far as there
 * is room. What the copy lacks is read by opening the original again, through the user or by path.
 */
#include "user/process/files.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "base/hashmap.h"
#include "base/text.h"
#include "base/util.h"
#include "user/process/hold.h"

#define DELETED " (deleted)"

/* One stall may be the fault of a single file, so it takes two to blame the device. */
#define STALLS_PER_DEVICE 2

/* Released files that keep their ids, and with them their tables and names, in case they return. */
#define MAX_RELEASED 1024

/* The kernel reports no dlclose(), so a file that has had no samples for this long is unpinned. */
#define MAX_IDLE_TIME (30 * NSEC_PER_SEC)

/* A file that is still in use after this long is a service's, and its mount is likely to stay. */
#define SERVICE_AGE (30 * NSEC_PER_SEC)

/*
 * A file stays this long after its last user. A build runs its compiler again within that time, and
 * so does not pay for naming after each run.
 */
#define LINGER_TIME (500 * NSEC_PER_MSEC)

/* A file that has just lost its user is checked in every search, and all others this often. */
#define LOOK_INTERVAL (400 * NSEC_PER_MSEC)

/*
 * The pause after a search, per held file and per file checked. It limits searching to 2% of a CPU.
 */
#define REST_PER_FILE_NS 1000
#define REST_PER_LOOK_NS 50000

#define FIRST_FREE_ID (FILE_VDSO32 + 1)

/* A root folder other than ours, such as a container's. The files that are under it share it. */
struct root {
	uint64_t mount, device, inode; /* as it was found */
	int fd;
	enum hold hold;
	size_t files;
};

struct file {
	struct file_key key;
	uint32_t id;
	int fd; /* of the original; under HOLD_BUSY it is open only while it is read */
	enum hold hold;
	struct root *root;
	uint64_t mapped_inode, mapped_device; /* as perf reports them */
	uint64_t modified, fingerprint;
	uint32_t owner, group;
	bool stalled, blames_device;

	struct copy copy, debug_copy;
	uint64_t copy_asked; /* when, or 0; there is one try until the file is closed */
	bool wants_copy, is_of_new_process;

	bool held, pinned, is_unwanted, is_closed;
	struct file_user user;
	bool is_idle;	    /* the user has gone */
	uint64_t last_used; /* when it was last known to be mapped */
	int needed_until;   /* a slice */
	uint64_t sampled;   /* ->last_cut when it was last needed */
	char path[];
};

typedef VECTOR(struct file *) file_list;

struct files {
	struct hashmap by_id, by_key, by_inode; /* the last two are keyed by hashes */
	file_list held, released;		/* oldest first, without the fixed ids */
	uint32_t next_id;
	size_t open, max_open, next_to_close;
	uint64_t last_cut, forgotten;

	unwanted_list unwanted;
	uint64_t next_search, last_look;
	bool need_watching;

	struct worker_pool copier;
	struct file *being_copied; /* or NULL */
	bool may_want_copies, may_keep_mounts_busy;
	size_t copied, max_copied; /* in bytes */

	struct file_status own_root;
	VECTOR(struct root *) roots;
	struct hashmap stalls; /* by device */
};

/* @item must be in the list. */
#define remove_from(list, item)                                                              \
	({                                                                                   \
		size_t at_ = 0;                                                              \
		while ((list)->items[at_] != (item))                                         \
			at_++;                                                               \
		vector_move((list)->items, &(list)->count, sizeof(void *), at_, 1, NULL, 0); \
	})

/* An id that has been forgotten gives file 0, which stands for a file that was never found. */
static struct file *find(const struct files *files, uint32_t id)
{
	return hashmap_get_pointer(&files->by_id, id) ?: hashmap_get_pointer(&files->by_id, 0);
}

static bool copies_are_crowded(const struct files *files)
{
	return files->copied > files->max_copied / 2;
}

static uint64_t hash_key(const struct file_key *key)
{
	return XXH3_64bits(key, sizeof(*key)) >> 1;
}

static uint64_t hash_inode(uint64_t device, uint64_t inode)
{
	return XXH3_64bits_withSeed(&inode, sizeof(inode), device) >> 1;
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

static void close_original(struct files *files, struct file *file)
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

static void drop_copies(struct files *files, struct file *file)
{
	file->wants_copy = false;
	drop_copy(files, &file->copy);
	drop_copy(files, &file->debug_copy);
	if (files->being_copied == file) {
		worker_pool_deinit(&files->copier);
		files->being_copied = NULL;
	}
}

/* Processes that are older than the capture must leave room for those that start later. */
static size_t room_for_copies(const struct files *files, const struct file *file)
{
	size_t limit = file->is_of_new_process ? files->max_copied : files->max_copied / 2;

	return limit - MIN(limit, files->copied);
}

/* In a chroot, the root has to stay open anyway, while a worker looks for a debug file in it. */
static void copy_if_cached(struct files *files, struct file *file, uint32_t pid)
{
	if (file->fd < 0 || file->hold != HOLD_BUSY || file->copy.extent ||
	    (file->root && file->root->hold == HOLD_BUSY) ||
	    file->key.size > room_for_copies(files, file) / 2)
		return;

	int copy = hold_copy_cached(file->fd, pid);

	if (copy < 0)
		return;
	close_original(files, file);
	file->copy = (struct copy){ copy, COPY_WHOLE, file->key.size };
	files->copied += file->key.size;
	files->open++;
}

static void close_file(struct files *files, struct file *file)
{
	drop_copies(files, file);
	close_original(files, file);
	file->copy_asked = 0;
}

static void set_wanted(struct files *files, struct file *file)
{
	unwanted_list *list = &files->unwanted;

	for (size_t i = 0; file->is_unwanted; i++)
		if (list->items[i].id == file->id) {
			vector_move(list->items, &list->count, vector_item_size(list), i, 1, NULL,
				    0);
			file->is_unwanted = false;
		}
}

static void close_all_of(struct files *files, struct file *file)
{
	set_wanted(files, file);
	close_file(files, file);
	put_root(files, TAKE(file->root));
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

/* Takes over the descriptors. Returns whether the file is on a mount that can be unmounted. */
static bool keep_open(struct files *files, struct file *file, struct found_file found)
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
	if (file->hold != HOLD_BUSY)
		drop_busy_root(files, file);
	file->fd = found.fd;
	files->open += file->id != FILE_VDSO;
	files->may_keep_mounts_busy |= file->hold == HOLD_BUSY;
	file_status(file->fd, &after);
	return file->hold == HOLD_BUSY || after.mount != before.mount;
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
	if (keep_open(files, file, found) && !file->copy_asked) {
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
		copy_if_cached(files, file, found.pid);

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

		close_all_of(files, file);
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
	const struct file *file = find(files, backing->file);

	return file->id && file->held && !file->is_closed && file->mapped_inode == backing->inode;
}

void files_get(const struct files *files, uint32_t id, struct file_ref *ref)
{
	const struct file *file = find(files, id);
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

/* The user must be alive, because a job unmounts in the moment after its process has ended. */
static void open_through_user(struct files *files, struct file *file)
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
		keep_open(files, file, found);
		return;
	}
	cleanup_close(&found.fd);
	cleanup_close(&found.root);
}

void files_get_to_read(struct files *files, uint32_t id, enum copy_extent needed,
		       struct file_ref *ref)
{
	struct file *file = find(files, id);

	if (file->fd < 0 && file->hold == HOLD_BUSY && file->copy.extent < needed && file->held &&
	    !file->is_closed && !process_is_gone(file->user.pid))
		open_through_user(files, file);
	files_get(files, id, ref);
	ref->prefers_path = ref->is_copy && needed == COPY_WHOLE && file->copy.extent < COPY_WHOLE;
}

void files_set_fingerprint(struct files *files, uint32_t id, uint64_t fingerprint)
{
	struct file *file = find(files, id);

	file->fingerprint = file->fingerprint ?: fingerprint;
}

bool files_match(const struct files *files, uint32_t id, const struct file_key *key)
{
	const struct file *file = find(files, id);

	return file->key.size == key->size && file->key.change_time == key->change_time;
}

static uint64_t stalls_on_device(const struct files *files, const struct file *file)
{
	const struct hashmap_entry *entry = hashmap_find(&files->stalls, file->key.device);

	return entry ? entry->number : 0;
}

void files_set_stalled(struct files *files, uint32_t id)
{
	struct file *file = find(files, id);

	/* A file that was closed for lack of descriptors may have stalled anywhere on its path. */
	if (!file->stalled && (file->fd >= 0 || file->hold == HOLD_BUSY))
		file->blames_device = !hashmap_put(&files->stalls, file->key.device,
						   stalls_on_device(files, file) + 1);
	file->stalled = true;
}

void files_give_up(struct files *files, uint32_t id)
{
	find(files, id)->stalled = true;
}

bool files_is_stalled(const struct files *files, uint32_t id)
{
	const struct file *file = find(files, id);

	return file->stalled || stalls_on_device(files, file) >= STALLS_PER_DEVICE;
}

void files_pin(struct files *files, uint32_t id, struct file_user user)
{
	struct file *file = find(files, id);

	/*
	 * Keep the first user. Short-lived users drop out, so in time the file has a long-lived
	 * one.
	 */
	if (file->pinned)
		return;
	set_wanted(files, file);
	file->pinned = true;
	file->user = user;
	file->is_idle = false;
	file->last_used = clock_ns(CLOCK_MONOTONIC);
	file->sampled = files->last_cut;
}

bool files_is_pinned(const struct files *files, uint32_t id)
{
	return find(files, id)->pinned;
}

static const struct mapping *find_use(const struct file *file, const struct processes *processes)
{
	const struct mapping *mapping =
		processes_mapping_at(processes, file->user.pid, file->user.address);

	return mapping && mapping->backing->inode == file->mapped_inode ? mapping : NULL;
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
			       find_use(file, processes);
		unpinned += !file->pinned;
	}
	files->last_cut = clock_ns(CLOCK_MONOTONIC);
	return unpinned;
}

void files_close(struct files *files, uint32_t id)
{
	struct file *file = find(files, id);

	close_all_of(files, file);
	file->is_closed = true;
}

bool files_is_closed(const struct files *files, uint32_t id)
{
	const struct file *file = find(files, id);

	return file->held && file->is_closed;
}

void files_need(struct files *files, uint32_t id, int slice)
{
	struct file *file = find(files, id);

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
	close_all_of(files, file);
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
	const struct file *file = find(files, id);

	return file->id && file->held;
}

uint64_t files_forgotten(const struct files *files)
{
	return files->forgotten;
}

void files_allow_copies(struct files *files, size_t max_bytes, int epoll)
{
	files->max_copied = max_bytes;
	files->copier = (struct worker_pool){ .type = &copier_type, .epoll = epoll };
}

static void take_copies(struct files *files, struct file *file)
{
	struct copy copy;

	if (!copier_take(&files->copier, &copy, &file->debug_copy))
		return;
	if (copy.extent)
		file->copy = copy;
	files->being_copied = NULL;
	files->copied += copy.bytes + file->debug_copy.bytes;
	files->open += !!copy.extent + !!file->debug_copy.extent;
	file->wants_copy = false;
}

static void drop_copies_of_services(struct files *files)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	vector_for_each(held, &files->held)
		if (copies_are_crowded(files) && !(*held)->is_idle && !(*held)->wants_copy &&
		    now - (*held)->copy_asked > SERVICE_AGE)
			drop_copies(files, *held);
}

static void start_copy(struct files *files, struct file *file)
{
	if (file->is_of_new_process)
		drop_copies_of_services(files);

	struct copy_request request = { .is_debug_file_only =
						file->hold != HOLD_BUSY || file->copy.extent,
					.room = room_for_copies(files, file) };

	file->wants_copy = request.room && !files_is_stalled(files, file->id);
	if (!file->wants_copy)
		return;
	files_get(files, file->id, &request.file);
	copier_start(&files->copier, &request);
	files->being_copied = file;
}

void files_poll_copies(struct files *files)
{
	if (files->being_copied)
		take_copies(files, files->being_copied);
	if (!files->may_want_copies)
		return;
	vector_for_each(held, &files->held)
		if (!files->being_copied && (*held)->wants_copy)
			start_copy(files, *held);
	files->may_want_copies = files->being_copied;
}

uint32_t files_close_busy(struct files *files, bool (*awaits_table)(void *context, uint32_t id),
			  void *context)
{
	bool is_any_left = false;

	if (!files->may_keep_mounts_busy)
		return 0;
	vector_for_each(held, &files->held) {
		struct file *file = *held;

		if (file->fd < 0 || file->hold != HOLD_BUSY)
			continue;
		is_any_left = true;
		if (file->wants_copy ||
		    (file->copy.extent < COPY_CODE && awaits_table(context, file->id)))
			continue;
		close_original(files, file);
		return file->id;
	}
	files->may_keep_mounts_busy = is_any_left;
	return 0;
}

void files_note_mapping(struct files *files, uint32_t pid, const struct mapping *mapping)
{
	const struct backing *backing = mapping->backing;
	const struct hashmap_entry *entry =
		hashmap_find(&files->by_inode, hash_inode(backing->device, backing->inode));
	struct file *file = find(files, entry ? entry->number : 0);

	/* An inode's number can be reused for another file unless we hold the inode. */
	if (file->fd < 0)
		return;
	file->last_used = clock_ns(CLOCK_MONOTONIC);
	if (file->is_idle)
		file->user = (struct file_user){ pid, mapping->start };
}

static bool is_deleted(const struct file *file)
{
	struct file_status status;

	return file->fd >= 0 && !file_status(file->fd, &status) && !status.links;
}

static bool has_copies(const struct file *file)
{
	return file->copy.extent || file->debug_copy.extent;
}

/* @use is the user's mapping of the file, or NULL if the user has gone. */
static bool is_in_the_way(const struct files *files, const struct file *file,
			  const struct mapping *use, uint64_t now)
{
	const struct root *root = file->root;
	bool deleted = is_deleted(file);

	/*
	 * The user may have unloaded a library. /proc is slow, so it is asked only if it matters.
	 */
	if (use)
		return (deleted || (file->fd >= 0 && file->hold == HOLD_DETACHED)) &&
		       !is_still_mapped(file->user.pid, use);
	if (deleted || now - file->last_used < LINGER_TIME)
		return deleted;
	return (has_copies(file) && copies_are_crowded(files)) ||
	       (file->fd >= 0 && hold_keeps_too_much(file->hold, root ? root->fd : -1)) ||
	       (root && hold_keeps_too_much(root->hold, root->fd));
}

static bool set_unwanted(struct files *files, struct file *file, int slice)
{
	struct unwanted_file entry = { file->id, .wasted = is_deleted(file) ? file->key.size : 0 };

	if (vector_push(&files->unwanted, entry))
		return false;
	file->is_unwanted = true;
	file->needed_until = file->pinned ? slice : file->needed_until;
	file->pinned = false;
	return true;
}

size_t files_find_unwanted(struct files *files, int slice, const struct processes *processes)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	bool looks_at_all = now - files->last_look >= LOOK_INTERVAL;
	size_t found = 0, looks = 0;

	files->need_watching = now < files->next_search;
	if (files->need_watching)
		return 0;
	vector_for_each(held, &files->held) {
		struct file *file = *held;

		if (file->is_unwanted || (file->fd < 0 && !file->root && !has_copies(file)))
			continue;

		const struct mapping *use = find_use(file, processes);

		file->is_idle = !use;
		file->last_used = use ? now : file->last_used;

		bool is_recent = !use && now - file->last_used < 2 * LINGER_TIME;

		files->need_watching |= is_recent && file->hold != HOLD_LASTING;
		looks += is_recent;
		if ((is_recent || looks_at_all) && is_in_the_way(files, file, use, now))
			found += set_unwanted(files, file, slice);
	}
	files->last_look = looks_at_all ? now : files->last_look;
	files->next_search = now + files->held.count * REST_PER_FILE_NS + looks * REST_PER_LOOK_NS;
	return found;
}

bool files_need_watching(const struct files *files)
{
	return files->need_watching || files->unwanted.count || files->being_copied ||
	       files->may_keep_mounts_busy;
}

unwanted_list *files_unwanted(struct files *files)
{
	return &files->unwanted;
}
