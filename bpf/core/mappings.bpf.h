/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Tells user space what code a process has mapped, just before a record that needs it to know.
 *
 * perf can report every mapping as it is made. But while anybody listens, the kernel builds a path
 * for each mmap() on the machine, and few of those processes are ever sampled. So we sweep the tree
 * of one process instead, if it has changed, and send the mappings that the last sweep did not
 * have.
 *
 * Each sweep has a stamp. The process's slot in the map of announced ids holds the last one, and
 * the slot of each mapping holds that mapping's id mixed with the last stamp at which it was seen.
 * So a library that is unloaded and comes back is sent again.
 */
#pragma once

#include "bpf/core/task.bpf.h"
#include "bpf/core/vma.bpf.h"

/* These bound the time with interrupts off. Past either, user space has to read /proc. */
#define MAX_SWEPT_MAPPINGS 4096
#define MAX_SENT_MAPPINGS  128

/* Where the kernel does not count changes, a sweep holds for about a millisecond. */
#define SWEEP_TIME_SHIFT 20

/* In a process's slot: the last sweep left something out. */
#define STAMP_IS_PARTIAL UINT64_C(1)

/*
 * The path that the process sees. An overlay's file leads to a layer's instead. The flag that says
 * so changes between kernels, so we look at what follows the file: only then is it such a path.
 */
static __always_inline struct path *user_path(struct file *file)
{
	struct backing_file *backing = (void *)file;

	if (bpf_core_field_exists(backing->user_path) &&
	    BPF_CORE_READ(backing, user_path.dentry, d_inode, i_sb, s_magic) ==
		    OVERLAYFS_SUPER_MAGIC &&
	    BPF_CORE_READ(backing, user_path.mnt, mnt_root, d_inode, i_sb) ==
		    BPF_CORE_READ(backing, user_path.dentry, d_inode, i_sb))
		return (void *)file + bpf_core_field_offset(backing->user_path);
	return (void *)file + bpf_core_field_offset(file->f_path);
}

static __always_inline uint64_t mapping_id(uint64_t process, struct vm_area_struct *vma)
{
	uint64_t hash = hash_word(process, BPF_CORE_READ(vma, vm_start));

	hash = hash_word(hash, BPF_CORE_READ(vma, vm_end));
	hash = hash_word(hash, BPF_CORE_READ(vma, vm_pgoff));
	hash = hash_word(hash, (uint64_t)BPF_CORE_READ(vma, vm_file, f_path.dentry));
	hash = hash_word(hash, BPF_CORE_READ(vma, vm_file, f_inode, i_ino));

	/* A file that has taken a deleted one's place may have got its numbers too. */
	return hash_word(hash, change_time(BPF_CORE_READ(vma, vm_file, f_inode)));
}

/* Its numbers are those of /proc/PID/maps. @code and @original are as for fill_region(). */
GLOBAL int send_mapping(struct sample *sample, uint64_t code, uint64_t original)
{
	if (!sample)
		return 0;
	if (sample->listing.sent++ >= MAX_SENT_MAPPINGS) {
		sample->lacks_mappings = true;
		return 0;
	}

	struct vm_area_struct *vma = (void *)code, *source = (void *)original;
	struct file *file = BPF_CORE_READ(source, vm_file);
	struct task_record *record = &sample->task;
	struct mapping_facts *facts = &record->mapping;

	clear_names(record);
	*facts = (struct mapping_facts){ .time = bpf_ktime_get_ns() };
	facts->start = BPF_CORE_READ(vma, vm_start);
	facts->end = BPF_CORE_READ(vma, vm_end);
	facts->is_vdso = facts->start == (uint64_t)BPF_CORE_READ(vma, vm_mm, context.vdso);
	if (file && !is_shared_memory(source, file)) {
		struct path *path = user_path(file);
		bool is_own_path =
			(void *)path == (void *)file + bpf_core_field_offset(file->f_path);
		struct inode *inode = is_own_path ? BPF_CORE_READ(file, f_inode) :
						    BPF_CORE_READ(path, dentry, d_inode);

		facts->offset = facts->start + file_bias(source);
		facts->inode = BPF_CORE_READ(inode, i_ino);
		facts->device = BPF_CORE_READ(inode, i_sb, s_dev);
		facts->is_deleted = !BPF_CORE_READ(inode, i_nlink);
		name_file(record, (void *)sample->subject, path);
	}

	uint64_t size = __builtin_offsetof(struct task_record, names) +
			BOUNDED(record->names_size, sizeof(record->names));
	uint64_t id = mapping_id(sample->listing.process, vma), *slot = announced_slot(id);

	if (slot && announce(sample, &record->header, RECORD_MAPPING, id, size))
		*slot = id ^ sample->listing.stamp;
	else
		sample->lacks_mappings = true;
	return 0;
}

/* Whether the word @entry of a leaf is code that the last sweep did not have. */
GLOBAL int is_new_code(struct sample *sample, uint64_t entry)
{
	struct vm_area_struct *vma = (void *)entry;

	if (!sample || (int64_t)entry >= 0 || !(vma_flags(vma) & VM_EXEC))
		return false;

	uint64_t id = mapping_id(sample->listing.process, vma), found = 0;
	uint64_t *slot = announced_slot(id);

	if (slot && *slot == (id ^ sample->listing.last_stamp)) {
		*slot = id ^ sample->listing.stamp;
		return false;
	}
	find_vma(sample->subject, BPF_CORE_READ(vma, vm_start), &found);
	return found == entry;
}

GLOBAL uint64_t find_source(struct sample *sample, uint64_t code)
{
	return sample ? (uint64_t)source_of(sample, (struct vm_area_struct *)code) : 0;
}

struct leaf_context {
	struct sample *sample;
};

static long list_leaf(uint32_t index, struct leaf_context *context)
{
	struct sample *sample = context->sample;

	(void)index;
	if (!next_vmas(sample, &sample->listing.from)) {
		sample->lacks_mappings = true;
		return !sample->listing.from;
	}
#pragma nounroll
	for (int i = 0; i < LEAF_SLOTS; i++)
		if (is_new_code(sample, sample->vmas[i]))
			send_mapping(sample, sample->vmas[i], find_source(sample, sample->vmas[i]));
	return !sample->listing.from;
}

static __always_inline uint64_t stamp_of(const struct sample *sample, uint64_t process)
{
	struct task_struct *task = (void *)sample->subject;
	uint64_t changes;

	if (sample->subject != bpf_get_current_task() || !count_mapping_changes(&changes))
		changes = hash_word(hash_word(BPF_CORE_READ(task, mm, map_count),
					      BPF_CORE_READ(task, mm, exec_vm)),
				    bpf_ktime_get_ns() >> SWEEP_TIME_SHIFT);
	return hash_word(process, changes) & ~STAMP_IS_PARTIAL;
}

/* Sets sample->lacks_mappings. It overwrites all of sample->task but the identity. */
GLOBAL int announce_mappings(struct sample *sample)
{
	if (!sample || !config.lists_mappings)
		return 0;

	struct task_struct *task = (void *)sample->subject;
	struct leaf_context context = { sample };
	struct listing *listing = &sample->listing;

	listing->process = hash_word(hash_start(sample, ID_MAPPINGS), sample->task.identity.pid);
	listing->process =
		hash_word(listing->process, BPF_CORE_READ(task, group_leader, start_time));
	listing->process = hash_word(listing->process, sample->task.identity.exec_count);
	listing->stamp = stamp_of(sample, listing->process);

	uint64_t *slot = announced_slot(listing->process);

	sample->lacks_mappings = BPF_CORE_READ(task, mm, map_count) > MAX_SWEPT_MAPPINGS;
	if (!slot || sample->lacks_mappings || *slot == listing->stamp)
		return 0;
	listing->last_stamp = *slot & ~STAMP_IS_PARTIAL;
	listing->from = listing->sent = 0;
	loop_if_supported(MAX_SWEPT_MAPPINGS, list_leaf, &context);
	*slot = listing->stamp | sample->lacks_mappings * STAMP_IS_PARTIAL;
	return 0;
}
