// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/snapshot.h"

#include <errno.h>

struct walk {
	struct snapshot_tools *tools;
	const struct snapshot_record *snapshot;
	int error;
};

static const struct mapping *find_mapping(struct walk *walk, uint64_t address)
{
	const struct mapping *mapping = NULL;

	if (!walk->error)
		walk->error = processes_find(walk->tools->processes, walk->snapshot->pid,
					     walk->snapshot->tid, address, &mapping);
	return mapping;
}

/* Gives the mapping's backing a file id. Returns what open_mapped() did, with 0 for success. */
static int open_backing(struct walk *walk, const struct mapping *mapping,
			const struct file_key *key)
{
	struct mapped_file wanted = { .mapping = *mapping, .tid = walk->snapshot->tid, .key = key };
	uint32_t relative = walk->snapshot->pid;

	for (size_t i = 0; i < MAX_RELATIVES; i++)
		relative = wanted.relatives[i] = processes_parent(walk->tools->processes, relative);

	struct found_file found = open_mapped(&wanted);
	int id = files_add(walk->tools->files, mapping->backing, found);

	if (id < 0)
		return walk->error = id;
	mapping->backing->file = id;
	mapping->backing->failed_pid = found.fd < 0 ? walk->snapshot->pid : 0;
	return found.fd < 0 ? found.fd : 0;
}

static uint64_t locate(void *context, uint64_t address)
{
	struct walk *walk = context;
	const struct mapping *mapping = find_mapping(walk, address);

	if (!mapping)
		return 0;

	const struct backing *backing = mapping->backing;

	if (!backing->inode && !strcmp(backing->path, "[vdso]"))
		return frame_in_file(walk->snapshot->is_32_bit ? FILE_VDSO32 : FILE_VDSO,
				     address - mapping->start);
	if (!backing->inode)
		return FRAME_ANONYMOUS | address;
	if (!backing->file || (backing->failed_pid && backing->failed_pid != walk->snapshot->pid))
		open_backing(walk, mapping, NULL);
	if (walk->error)
		return 0;
	return frame_in_file(backing->file, address - mapping->start + mapping->offset);
}

static int describe(void *context, uint32_t file, uint64_t offset, struct rows *rows)
{
	struct walk *walk = context;

	return row_reader_describe(&walk->tools->reader, file, offset, rows);
}

/*
 * The kernel will trust this answer for every process, so it is given only if what we have mapped
 * at the pc is the file that the kernel saw there.
 */
static uint32_t identify(struct walk *walk)
{
	const struct file_key *key = &walk->snapshot->unknown_file;
	const struct mapping *mapping = find_mapping(walk, unwind_address(&walk->snapshot->state));

	if (!mapping || !mapping->backing->inode)
		return 0;

	const struct backing *backing = mapping->backing;
	bool is_same_inode = same_inode(backing->inode, key->inode);

	if (is_same_inode && backing->file && files_match(walk->tools->files, backing->file, key))
		return backing->file;

	int err = open_backing(walk, mapping, key);

	/* An id for a file that we may not read ends the snapshots. One that is gone may return. */
	if (err && err != -EACCES)
		return 0;
	if (is_same_inode || files_match(walk->tools->files, backing->file, key))
		return backing->file;
	return 0;
}

/* Whether the kernel saw another file at the pc than we know of, because we missed an event. */
static bool is_out_of_date(struct walk *walk)
{
	const struct mapping *mapping = find_mapping(walk, unwind_address(&walk->snapshot->state));

	return !mapping || !same_inode(mapping->backing->inode, walk->snapshot->unknown_file.inode);
}

int snapshot_finish(struct snapshot_tools *tools, const struct snapshot_record *snapshot,
		    struct user_stack *stack, uint32_t *file)
{
	struct walk walk = { tools, snapshot, processes_advance(tools->processes, snapshot->time) };

	*file = snapshot->unknown_file.inode ? identify(&walk) : 0;
	if (snapshot->unknown_file.inode && !*file && is_out_of_date(&walk)) {
		processes_doubt(tools->processes, snapshot->pid);
		*file = identify(&walk);
		if (!*file && is_out_of_date(&walk)) {
			stack->status = STACK_INCOMPLETE;
			return walk.error;
		}
	}

	int err = unwinder_finish(tools->arena, snapshot,
				  &(struct unwind_process){ &walk, locate, describe }, stack);

	return err ?: walk.error;
}
