/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Builds the paths of a task's cgroup and of its files. */
#pragma once

#include "bpf/lib/common.bpf.h"
#include "bpf/shared/records.h"

static __always_inline bool add_path_part(struct task_record *record, struct task_path *path,
					  const void *name)
{
	uint64_t used = BOUNDED(record->names_size, TASK_NAMES_SIZE);

	if (used == TASK_NAMES_SIZE)
		return false;

	long size = bpf_probe_read_kernel_str(&record->names[used], MAX_NAME_SIZE, name);

	if (size <= 0)
		return false;
	record->names_size += size;
	path->parts++;
	return true;
}

/* More than the kernel has controllers. */
#define MAX_CONTROLLERS 20

/*
 * Where there are v1 hierarchies, a task that is in the root of v2 goes by its deepest v1 cgroup.
 * The program's config must have the field has_cgroup_v1.
 */
GLOBAL uint64_t deepest_cgroup(uint64_t address)
{
	struct css_set *set = BPF_CORE_READ((struct task_struct *)address, cgroups);
	uint64_t *states = (void *)set + bpf_core_field_offset(set->subsys);
	struct cgroup *deepest = BPF_CORE_READ(set, dfl_cgrp);
	uint32_t count = bpf_core_field_size(set->subsys) / sizeof(*states);

	if (!config.has_cgroup_v1 || BPF_CORE_READ(deepest, level))
		return (uint64_t)deepest;
	for (uint32_t i = 0; i < MAX_CONTROLLERS && i < count; i++) {
		uint64_t state;

		bpf_probe_read_kernel(&state, sizeof(state), &states[i]);

		struct cgroup *cgroup = BPF_CORE_READ((struct cgroup_subsys_state *)state, cgroup);

		if (BPF_CORE_READ(cgroup, level) > BPF_CORE_READ(deepest, level))
			deepest = cgroup;
	}
	return (uint64_t)deepest;
}

/* Each hierarchy numbers its own cgroups, so the address goes into the id too. */
static inline uint64_t deepest_cgroup_id(uint64_t task)
{
	uint64_t cgroup = deepest_cgroup(task);

	return BPF_CORE_READ((struct cgroup *)cgroup, kn, id) ^ cgroup << 16;
}

/* Adds the name of the cgroup at @address, and returns its parent, or 0 when the path is done. */
GLOBAL uint64_t name_cgroup(struct task_record *record, uint64_t address)
{
	struct cgroup *cgroup = (void *)address;
	struct cgroup *parent = BPF_CORE_READ(cgroup, self.parent, cgroup);

	if (!record)
		return 0;
	record->cgroup.reaches_root = !parent;
	return parent && add_path_part(record, &record->cgroup, BPF_CORE_READ(cgroup, kn, name)) ?
		       (uint64_t)parent :
		       0;
}

struct path_walk {
	uint64_t dentry, vfsmount;
	uint64_t root_dentry, root_vfsmount;
};

/* Moves one name or one mount toward the root, as d_path() does. Returns 0 at the path's end. */
GLOBAL int name_dentry(struct task_record *record, struct path_walk *walk)
{
	if (!record || !walk)
		return 0;

	struct dentry *dentry = (void *)walk->dentry;
	struct vfsmount *vfsmount = (void *)walk->vfsmount;
	uint64_t mnt_offset = bpf_core_field_offset(struct mount, mnt);
	struct mount *mount = (void *)vfsmount - mnt_offset;
	struct task_path *path = &record->exe;

	if (walk->dentry == walk->root_dentry && walk->vfsmount == walk->root_vfsmount) {
		path->reaches_root = true;
	} else if (dentry == BPF_CORE_READ(vfsmount, mnt_root)) {
		walk->dentry = (uint64_t)BPF_CORE_READ(mount, mnt_mountpoint);
		walk->vfsmount = (uint64_t)BPF_CORE_READ(mount, mnt_parent) + mnt_offset;
		path->reaches_root = walk->vfsmount == (uint64_t)vfsmount;
	} else if (add_path_part(record, path, BPF_CORE_READ(dentry, d_name.name))) {
		walk->dentry = (uint64_t)BPF_CORE_READ(dentry, d_parent);
		path->reaches_root = walk->dentry == (uint64_t)dentry;
	} else {
		return 0;
	}
	return !path->reaches_root;
}

/* Adds @path to the names as record->exe, from @task's root. */
static __always_inline void name_file(struct task_record *record, struct task_struct *task,
				      struct path *path)
{
	struct path_walk walk = {
		.dentry = (uint64_t)BPF_CORE_READ(path, dentry),
		.vfsmount = (uint64_t)BPF_CORE_READ(path, mnt),
		.root_dentry = (uint64_t)BPF_CORE_READ(task, fs, root.dentry),
		.root_vfsmount = (uint64_t)BPF_CORE_READ(task, fs, root.mnt),
	};

	for (int i = 0; i < MAX_PATH_PARTS; i++)
		if (!name_dentry(record, &walk))
			break;
}

static __always_inline void clear_names(struct task_record *record)
{
	record->names_size = record->cmdline_size = 0;
	record->cgroup = record->exe = (struct task_path){};
}

static __always_inline void name_paths(struct task_record *record, struct task_struct *task)
{
	uint64_t cgroup = deepest_cgroup((uint64_t)task);

	clear_names(record);
	for (int i = 0; cgroup && i < MAX_PATH_PARTS; i++)
		cgroup = name_cgroup(record, cgroup);

	void *exe = BPF_CORE_READ(task, mm, exe_file);

	if (exe)
		name_file(record, task, exe + bpf_core_field_offset(struct file, f_path));
}
