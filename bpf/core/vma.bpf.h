/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * From an address to the code that is mapped there, straight from the kernel's own tree.
 *
 * A copy of each process's mappings, kept by user space, would be missing for a new process and
 * wrong just after an exec or a dlclose(). The tree is neither. bpf_find_vma() cannot serve: from
 * an interrupt it works once per tick, and a stack crosses several mappings.
 *
 * It is a maple tree from Linux 6.1 and RHEL 9.5 on, and a red-black tree before.
 *
 * We hold no lock, so another thread can change the tree under us, and a later kernel can change
 * its layout. Every read is a probe that cannot fault, and the result is believed only if it is a
 * VMA of this mm that contains the address. Otherwise the walk goes on in user space.
 */
#pragma once

#include "bpf/core/maps.bpf.h"

/* A pointer to a node carries the node's type in its low byte. */
#define MAPLE_NODE_MASK	  UINT64_C(0xff)
#define MAPLE_TYPE(entry) ((entry) >> 3 & 0xf)
#define MAPLE_MAX_PIVOTS  15

/* All at once would take a quarter of the BPF stack. Verifiers can bound only a power of two. */
#define PIVOTS_PER_READ 4

/* Enough for millions of mappings. */
#define MAPLE_MAX_HEIGHT 10

/* Twice the height of a balanced tree of 16 million mappings. */
#define RB_MAX_HEIGHT 48

/* The top bit of i_ctime_nsec is a flag since 6.13. */
#define CTIME_NSEC_MASK 0x7fffffff

enum lookup {
	LOOKUP_FOUND,
	LOOKUP_NOT_CODE,
	LOOKUP_UNKNOWN, /* user space may know */
};

/* RHEL 9.3 and 9.4 have maple trees, but keep no mappings in them. */
static inline bool mappings_are_in_maple_tree(void)
{
	return bpf_core_field_exists(struct mm_struct, mm_mt);
}

/* The first word of a VMA's flags, which has all that we ask about. */
static __always_inline uint64_t vma_flags(struct vm_area_struct *vma)
{
	uint64_t flags, offset;

	if (bpf_core_field_exists(vma->vm_flags))
		offset = bpf_core_field_offset(vma->vm_flags);
	else
		offset = bpf_core_field_offset(struct vm_area_struct___flags, flags);
	bpf_probe_read_kernel(&flags, sizeof(flags), (void *)vma + offset);
	return flags;
}

static inline bool maple_is_leaf(uint64_t entry)
{
	return MAPLE_TYPE(entry) == bpf_core_enum_value(enum maple_type, maple_leaf_64);
}

/* The entry of one node whose range holds @address. If that ends before *@last, it lowers that. */
GLOBAL uint64_t maple_child(uint64_t entry, uint64_t address, uint64_t *last)
{
	if (!mappings_are_in_maple_tree())
		return 0;

	uint64_t node = entry & ~MAPLE_NODE_MASK;
	uint64_t pivots_at = bpf_core_field_offset(struct maple_range_64, pivot);
	uint64_t slots_at = bpf_core_field_offset(struct maple_range_64, slot);

	if (MAPLE_TYPE(entry) == bpf_core_enum_value(enum maple_type, maple_arange_64)) {
		pivots_at = bpf_core_field_offset(struct maple_arange_64, pivot);
		slots_at = bpf_core_field_offset(struct maple_arange_64, slot);
	}

	uint64_t pivots[PIVOTS_PER_READ], count = (slots_at - pivots_at) / sizeof(*pivots);
	uint64_t slot, child;

	/* A pivot is the last address of its slot. The last slot in use may have none. */
	for (slot = 0; slot < MAPLE_MAX_PIVOTS && slot < count; slot++) {
		if (!(slot % PIVOTS_PER_READ))
			bpf_probe_read_kernel(pivots, sizeof(pivots),
					      (void *)(node + pivots_at + slot * sizeof(*pivots)));

		uint64_t pivot = pivots[slot % PIVOTS_PER_READ];

		if (pivot && pivot < address)
			continue;
		if (last && pivot && pivot < *last)
			*last = pivot;
		break;
	}
	bpf_probe_read_kernel(&child, sizeof(child),
			      (void *)(node + slots_at + slot * sizeof(child)));
	return child;
}

/* The first VMA in the red-black tree of @mm that ends above @address, or 0. */
GLOBAL uint64_t rb_find_vma(uint64_t mm, uint64_t address)
{
	struct mm_struct___before_6_1 *older = (void *)mm;

	if (!bpf_core_field_exists(older->mm_rb))
		return 0;

	struct rb_node *node = BPF_CORE_READ(older, mm_rb.rb_node);
	struct vm_area_struct *above = NULL;

	for (int level = 0; level < RB_MAX_HEIGHT && node; level++) {
		struct vm_area_struct *vma =
			(void *)node -
			bpf_core_field_offset(struct vm_area_struct___before_6_1, vm_rb);

		if (BPF_CORE_READ(vma, vm_end) <= address) {
			node = BPF_CORE_READ(node, rb_right);
			continue;
		}
		above = vma;
		if (BPF_CORE_READ(vma, vm_start) <= address)
			break;
		node = BPF_CORE_READ(node, rb_left);
	}
	return (uint64_t)above;
}

/* Sets *@found to the VMA at @address. LOOKUP_NOT_CODE means that nothing is mapped there. */
GLOBAL enum lookup find_vma(uint64_t subject, uint64_t address, uint64_t *found)
{
	struct task_struct *task = (void *)subject;
	struct mm_struct *mm = BPF_CORE_READ(task, mm);

	if (!found)
		return LOOKUP_UNKNOWN;

	bool is_maple = mappings_are_in_maple_tree();
	uint64_t entry = is_maple ? (uint64_t)BPF_CORE_READ(mm, mm_mt.ma_root) :
				    rb_find_vma((uint64_t)mm, address);

	for (int level = 0; is_maple && level < MAPLE_MAX_HEIGHT; level++) {
		bool is_leaf = maple_is_leaf(entry);

		entry = maple_child(entry, address, NULL);
		if (!entry)
			return is_leaf ? LOOKUP_NOT_CODE : LOOKUP_UNKNOWN;
		if (is_leaf)
			break;
	}

	struct vm_area_struct *vma = (void *)entry;

	if (BPF_CORE_READ(vma, vm_mm) != mm || address < BPF_CORE_READ(vma, vm_start) ||
	    address >= BPF_CORE_READ(vma, vm_end))
		return LOOKUP_UNKNOWN;
	*found = entry;
	return LOOKUP_FOUND;
}

static inline bool read_maple_leaf(struct sample *sample, struct mm_struct *mm, uint64_t *from)
{
	uint64_t entry = (uint64_t)BPF_CORE_READ(mm, mm_mt.ma_root), last = UINT64_MAX;

	for (int level = 0; level < MAPLE_MAX_HEIGHT && entry && !maple_is_leaf(entry); level++)
		entry = maple_child(entry, *from, &last);
	*from = last + 1;
	return maple_is_leaf(entry) &&
	       !bpf_probe_read_kernel(sample->vmas, sizeof(sample->vmas),
				      (void *)(entry & ~MAPLE_NODE_MASK) +
					      bpf_core_field_offset(struct maple_range_64, slot));
}

/*
 * One step of a sweep over the subject's mappings. It fills sample->vmas with a leaf's worth of
 * them, and moves *@from past those, or to 0 at the end. Some of the words are no VMA. It fails if
 * the tree is changing.
 */
GLOBAL int next_vmas(struct sample *sample, uint64_t *from)
{
	if (!sample || !from)
		return false;

	struct task_struct *task = (void *)sample->subject;
	struct mm_struct *mm = BPF_CORE_READ(task, mm);

	if (mappings_are_in_maple_tree())
		return read_maple_leaf(sample, mm, from);
	if (!bpf_core_field_exists(struct vm_area_struct___before_6_1, vm_next))
		return false;

	struct vm_area_struct *vma = (void *)rb_find_vma((uint64_t)mm, *from);

	for (int i = 0; i < LEAF_SLOTS; i++) {
		sample->vmas[i] = (uint64_t)vma;
		vma = BPF_CORE_READ((struct vm_area_struct___before_6_1 *)vma, vm_next);
	}
	*from = BPF_CORE_READ(vma, vm_start);
	return true;
}

/* Changes whenever the mappings may have. Returns false on a kernel that keeps no such count. */
static inline bool count_mapping_changes(uint64_t *count)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct mm_struct___since_6_14 *newer = (void *)task->mm;
	struct mm_struct___since_6_4 *older = (void *)task->mm;

	if (bpf_core_field_exists(newer->mm_lock_seq.sequence))
		*count = newer->mm_lock_seq.sequence;
	else if (bpf_core_field_exists(older->mm_lock_seq))
		*count = older->mm_lock_seq;
	else
		return false;
	return true;
}

static inline uint64_t change_time(struct inode *inode)
{
	struct inode___since_6_6 *newer = (void *)inode;
	struct inode___before_6_6 *older = (void *)inode;
	uint64_t second = 1000000000;

	if (bpf_core_field_exists(inode->i_ctime_sec))
		return BPF_CORE_READ(inode, i_ctime_sec) * second +
		       (BPF_CORE_READ(inode, i_ctime_nsec) & CTIME_NSEC_MASK);
	if (bpf_core_field_exists(newer->__i_ctime))
		return BPF_CORE_READ(newer, __i_ctime.tv_sec) * second +
		       BPF_CORE_READ(newer, __i_ctime.tv_nsec);
	return BPF_CORE_READ(older, i_ctime.tv_sec) * second +
	       BPF_CORE_READ(older, i_ctime.tv_nsec);
}

static __always_inline struct file_key file_key_of(struct file *file)
{
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	return (struct file_key){
		.inode = BPF_CORE_READ(inode, i_ino),
		.size = BPF_CORE_READ(inode, i_size),
		.change_time = change_time(inode),
		.device = BPF_CORE_READ(inode, i_sb, s_dev),
	};
}

/* Returns 0 and sets sample->unknown_file if user space has not given the file an id. */
static inline uint32_t file_id(struct sample *sample, struct file *file)
{
	struct file_key key = file_key_of(file);
	uint32_t *id = bpf_map_lookup_elem(&file_ids, &key);

	if (id)
		return *id;
	sample->unknown_file = key;
	return 0;
}

/* As backing_note_shared() has it. */
static inline bool is_shared_memory(struct vm_area_struct *vma, struct file *file)
{
	return vma_flags(vma) & VM_MAYSHARE && !BPF_CORE_READ(file, f_inode, i_nlink);
}

/* The VMA at @near or, if there is none, at @far unless that is 0. NULL unless it maps a file. */
static __always_inline struct vm_area_struct *find_neighbour(const struct sample *sample,
							     uint64_t near, uint64_t far)
{
	uint64_t found = 0;

	find_vma(sample->subject, near, &found);
	if (!found && far)
		find_vma(sample->subject, far, &found);

	struct vm_area_struct *vma = (void *)found;

	return vma && BPF_CORE_READ(vma, vm_file) ? vma : NULL;
}

/* What is to be added to an address in @vma to get the offset in its file. */
static __always_inline uint64_t file_bias(struct vm_area_struct *vma)
{
	return (BPF_CORE_READ(vma, vm_pgoff) << config.page_shift) - BPF_CORE_READ(vma, vm_start);
}

/*
 * For memory that is in no lasting file: the VMA whose code it stands in for, or NULL. See
 * mapping.c. Only the program's own file can have holes between its mappings, and there one
 * neighbour will do if it is code.
 */
static __always_inline struct vm_area_struct *find_original(const struct sample *sample,
							    struct vm_area_struct *vma)
{
	uint64_t start = BPF_CORE_READ(vma, vm_start), end = BPF_CORE_READ(vma, vm_end);
	bool is_in_program = start >= BPF_CORE_READ(vma, vm_mm, start_code) &&
			     start < BPF_CORE_READ(vma, vm_mm, end_code);
	bool may_have_holes = is_in_program && start % HUGE_PAGE_SIZE == 0;
	uint64_t next_page = (end + HUGE_PAGE_SIZE - 1) & -HUGE_PAGE_SIZE;
	struct vm_area_struct *below =
		find_neighbour(sample, start - 1, may_have_holes ? start - HUGE_PAGE_SIZE : 0);

	if (!below && !is_in_program)
		return NULL;

	struct vm_area_struct *above = find_neighbour(sample, end, may_have_holes ? next_page : 0);
	bool is_within = below && above && !(vma_flags(below) & VM_MAYSHARE) &&
			 BPF_CORE_READ(below, vm_file) == BPF_CORE_READ(above, vm_file);

	if (!is_within && !is_in_program)
		return NULL;
	if (below && vma_flags(below) & VM_EXEC)
		return below;
	if (above && vma_flags(above) & VM_EXEC)
		return above;
	return is_within && file_bias(below) == file_bias(above) ? below : NULL;
}

/* The VMA that says which file the code in @vma is from. */
static __always_inline struct vm_area_struct *source_of(const struct sample *sample,
							struct vm_area_struct *vma)
{
	struct file *file = BPF_CORE_READ(vma, vm_file);
	struct vm_area_struct *original = NULL;

	if (!file || !BPF_CORE_READ(file, f_inode, i_nlink) || vma_flags(vma) & VM_HUGETLB)
		original = find_original(sample, vma);
	return original && BPF_CORE_READ(original, vm_file) != file ? original : vma;
}

/* @code and @original are VMAs. They differ only if the code has been moved. */
GLOBAL enum lookup fill_region(struct sample *sample, uint64_t code, uint64_t original,
			       struct region *region)
{
	struct vm_area_struct *vma = (void *)code, *source = (void *)original;
	struct file *file = BPF_CORE_READ(source, vm_file);
	uint64_t start = BPF_CORE_READ(vma, vm_start);

	if (!sample || !region)
		return LOOKUP_UNKNOWN;
	if (file && !is_shared_memory(source, file)) {
		uint32_t id = file_id(sample, file);

		if (!id)
			return LOOKUP_UNKNOWN;
		region->first_frame = frame_in_file(id, start + file_bias(source));
	} else if (start == (uint64_t)BPF_CORE_READ(vma, vm_mm, context.vdso)) {
		region->first_frame = frame_in_file(sample->is_32_bit ? FILE_VDSO32 : FILE_VDSO, 0);
	} else {
		region->first_frame = FRAME_ANONYMOUS | start;
	}
	region->start = start;
	region->end = BPF_CORE_READ(vma, vm_end);
	return LOOKUP_FOUND;
}

static __always_inline enum lookup find_region(struct sample *sample, uint64_t address,
					       struct region *region)
{
	uint64_t found = 0;
	enum lookup result = find_vma(sample->subject, address, &found);
	struct vm_area_struct *vma = (void *)found;

	if (result != LOOKUP_FOUND)
		return result;
	if (!(vma_flags(vma) & VM_EXEC))
		return LOOKUP_NOT_CODE;
	return fill_region(sample, found, (uint64_t)source_of(sample, vma), region);
}

/*
 * For a program that may sleep. Reading a page of a file could wait for ever, but a file's mapping
 * that has been written to has its own pages.
 */
GLOBAL int is_safe_to_read(uint64_t subject, uint64_t address)
{
	uint64_t found = 0;

	if (find_vma(subject, address, &found) != LOOKUP_FOUND)
		return false;

	struct vm_area_struct *vma = (void *)found;
	struct file *file = BPF_CORE_READ(vma, vm_file);

	return !file || is_shared_memory(vma, file) || BPF_CORE_READ(vma, anon_vma);
}
