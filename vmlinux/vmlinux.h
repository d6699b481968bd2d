/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The kernel types that the BPF program reads, cut down to the fields it reads. CO-RE finds each
 * field by name when the program loads, so order and gaps mean nothing here. A name that ends in
 * ___something is the same type as it looked in other kernels.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PF_EXITING     0x00000004
#define PF_IO_WORKER   0x00000010
#define PF_USER_WORKER 0x00004000 /* since Linux 6.4 */
#define PF_KTHREAD     0x00200000
#define TASK_DEAD      0x00000080
#define VM_EXEC	       0x00000004
#define VM_DONTCOPY    0x00020000
#define VM_HUGETLB     0x00400000
#define VM_DONTDUMP    0x04000000
#define VM_MAYSHARE    0x00000080

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_info {
	uint32_t cpu; /* since 5.16 */
	struct {
		uint32_t count;
	} preempt; /* arm64 */
};

struct thread_struct {
	unsigned long fsbase; /* x86-64 */
	struct {
		unsigned long tp_value;
	} uw; /* arm64 */
};

struct kernel_clone_args {
	uint32_t user_worker : 1; /* came with PF_USER_WORKER */
};

struct pt_regs___kernel {
};

struct vm_struct {
	unsigned int nr_pages;
};

struct task_struct___before_5_16 {
	unsigned int cpu;
};

struct task_struct {
	struct thread_info thread_info;
	struct thread_struct thread;
	void *stack;
	struct vm_struct *stack_vm_area;
	unsigned int flags;
	unsigned int __state;
	uint8_t on_cpu;
	unsigned long nvcsw, nivcsw;
	unsigned int in_execve : 1, in_iowait : 1;
	int pid, tgid;
	char comm[16];
	uint64_t start_time, start_boottime, self_exec_id;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	struct mm_struct *mm;
	struct fs_struct *fs;
	const struct cred *cred;
	struct css_set *cgroups;
	struct nsproxy *nsproxy;
};

struct cred {
	struct {
		uint32_t val;
	} fsuid;
};

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct kernfs_node {
	uint64_t id;
	const char *name;
};

struct cgroup {
	struct cgroup_subsys_state self;
	int level;
	struct kernfs_node *kn;
};

struct maple_tree {
	void *ma_root;
};

struct maple_range_64 {
	unsigned long pivot[15];
	void *slot[16];
};

struct maple_arange_64 {
	unsigned long pivot[9];
	void *slot[10];
};

enum maple_type {
	maple_leaf_64 = 1,
	maple_range_64,
	maple_arange_64,
};

struct rb_node {
	struct rb_node *rb_right, *rb_left;
};

struct mm_struct___before_6_1 {
	struct {
		struct rb_node *rb_node;
	} mm_rb;
};

struct mm_struct___since_6_4 {
	int mm_lock_seq;
};

struct mm_struct___since_6_14 {
	struct {
		unsigned int sequence;
	} mm_lock_seq;
};

struct mm_struct {
	struct maple_tree mm_mt; /* since 6.1 */
	unsigned long start_code, end_code, start_stack, arg_start, arg_end, env_end, exec_vm;
	int map_count;
	struct file *exe_file;
	struct {
		void *vdso;
	} context;
};

struct anon_vma_name {
	char name[1];
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
	struct mm_struct *vm_mm;
	struct file *vm_file;
	struct anon_vma *anon_vma;
	struct anon_vma_name *anon_name;
};

struct vm_area_struct___before_6_1 {
	struct vm_area_struct *vm_next;
	struct rb_node vm_rb;
};

/* Linux 7.3 has both this and vm_flags, in a union, while its code moves over to this. */
struct vm_area_struct___flags {
	struct {
	} flags;
};

struct qstr {
	uint64_t hash_len;
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
	int mnt_id;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct fs_struct {
	struct path root;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
};

/* From 6.7, this is how overlayfs opens a layer's file. */
struct backing_file {
	struct path user_path;
};

#define OVERLAYFS_SUPER_MAGIC 0x794c7630

struct super_block {
	uint32_t s_dev;
	unsigned long s_magic;
};

struct timespec64 {
	int64_t tv_sec;
	long tv_nsec;
};

struct time_namespace {
	struct {
		struct timespec64 monotonic;
	} offsets;
};

struct nsproxy {
	struct time_namespace *time_ns;
};

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	unsigned int i_nlink;
	int64_t i_size;
	int64_t i_ctime_sec; /* since 6.11 */
	uint32_t i_ctime_nsec;
};

struct inode___since_6_6 {
	struct timespec64 __i_ctime;
};

struct inode___before_6_6 {
	struct timespec64 i_ctime;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
