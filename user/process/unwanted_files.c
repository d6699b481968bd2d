// SPDX-License-Identifier: BSD-2-Clause
#include "user/process/unwanted_files.h"

#include "base/clock.h"
#include "user/process/held_files.h"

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

void files_note_mapping(struct files *files, uint32_t pid, const struct mapping *mapping)
{
	const struct backing *backing = mapping->backing;
	const struct hashmap_entry *entry =
		hashmap_find(&files->by_inode, hash_inode(backing->device, backing->inode));
	struct file *file = held_find(files, entry ? entry->number : 0);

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

/* The host's libc, if it is first met in a chroot, stays in use long after that root has gone. */
static bool outlasts_its_root(const struct file *file)
{
	return file->root && file->guest_of && file->root->hold != HOLD_LASTING &&
	       process_is_gone(file->guest_of) &&
	       hold_keeps_too_much(file->root->hold, file->root->fd);
}

/* @use is the user's mapping of the file, or NULL if the user has gone. */
static bool is_in_the_way(const struct files *files, const struct file *file,
			  const struct mapping *use, uint64_t now)
{
	const struct root *root = file->root;
	bool deleted = is_deleted(file);

	if (outlasts_its_root(file))
		return true;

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

		const struct mapping *use = held_find_use(file, processes);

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
