/* SPDX-License-Identifier: BSD-2-Clause */
/* What this machine and our privileges allow. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/parse.h"

#define KERNEL_BTF     "/sys/kernel/btf/vmlinux"
#define MAX_CPU_NUMBER 8191

/* Each returns NULL if all is well, or else a one-line message with the cause and the remedy. */
const char *host_privilege_problem(void);
const char *host_btf_problem(void);
const char *host_proc_problem(void);
const char *host_file_access_problem(void);
const char *host_lockdown_problem(void);

/* Whether the kernel has bpf_loop(), and keeps its VMAs in a maple or red-black tree. */
bool host_can_walk_in_kernel(void);

bool host_has_tracepoint(const char *name);

/* Whether a BPF program can have both functions and tail calls, as arm64's can from Linux 6.0. */
bool host_can_tail_call(void);

/* Whether the kernel can also copy a sleeping thread's stack, with bpf_copy_from_user_task(). */
bool host_can_measure_waits(void);

/* Whether the kernel lacks bpf_get_attach_cookie(), as RHEL 9.0 does. */
bool host_lacks_probe_cookies(void);

/* Whether reading user memory from a timer can freeze the kernel with this uname -r and -v. */
bool kernel_may_freeze(const char *release, const char *version);
bool host_may_freeze(void);

/* The inode of our pid namespace, or 0 if that is the initial one. */
uint32_t host_pid_namespace(void);

bool host_has_cgroup_v1(void);

uint64_t host_max_frequency(void);

/* The most frames that the kernel's own stack walks give us. */
uint32_t host_max_chain(void);

/* Adds the online CPUs to @cpus. Returns 0 or a negative errno. */
int host_online_cpus(id_list *cpus);
