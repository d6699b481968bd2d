/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The two names that a process has, each cut to the size of a comm and padded with zeros. */
#pragma once

#include "bpf/lib/common.bpf.h"
#include "bpf/shared/records.h"

/* "MainThre" and "ad", as little-endian numbers. */
#define MAIN_THREAD_START 0x657268546e69614d
#define MAIN_THREAD_END	  0x6461

static __always_inline void read_comm(char name[COMM_SIZE], struct task_struct *task)
{
	__builtin_memset(name, 0, COMM_SIZE);
	BPF_CORE_READ_STR_INTO((char(*)[COMM_SIZE])name, task, comm);
}

/* It is empty for a task that has no program, such as a kernel thread. */
static __always_inline void read_program_name(char name[COMM_SIZE], struct task_struct *task)
{
	__builtin_memset(name, 0, COMM_SIZE);
	bpf_probe_read_kernel_str(name, COMM_SIZE,
				  BPF_CORE_READ(task, mm, exe_file, f_path.dentry, d_name.name));
}

/*
 * A process goes by its main thread's name. But some programs call that thread "MainThread", or
 * fill the name up as in "node-MainThread". This replaces such a @name with the program's.
 */
static __always_inline void rename_main_thread(char name[COMM_SIZE], struct task_struct *task)
{
	uint64_t words[2];

	__builtin_memcpy(words, __builtin_assume_aligned(name, 8), sizeof(words));
	if (((words[0] == MAIN_THREAD_START && words[1] == MAIN_THREAD_END) ||
	     ((words[0] >> 40 | words[1] << 24) == MAIN_THREAD_START &&
	      words[1] >> 40 == MAIN_THREAD_END)) &&
	    BPF_CORE_READ(task, mm, exe_file))
		read_program_name(name, task);
}
