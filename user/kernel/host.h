/* SPDX-License-Identifier: BSD-2-Clause */
/* What this machine and our privileges allow. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/parse.h"

#define KERNEL_BTF     "/sys/kernel/btf/vmlinux"
#define MAX_CPU_NUMBER 8191

/* Each returns NULL if all is well, or else one line with the cause and the remedy. */
const char *host_privilege_problem(void);
const char *host_btf_problem(void);
const char *host_proc_problem(void);
const char *host_file_access_problem(void);
const char *host_lockdown_problem(void);

/* Whether the kernel has bpf_loop(), and keeps mappings in a kind of tree that we know. */
bool host_can_walk_in_kernel(void);

/* Whether it can also copy the stack of a thread that is asleep. */
bool host_can_measure_waits(void);

/* Whether a uprobe cannot carry a number for its program to read, as on RHEL 9.0. */
bool host_lacks_probe_cookies(void);

/* Whether reading user memory from a timer can freeze the kernel with this uname -r and -v. */
bool kernel_may_freeze(const char *release, const char *version);
bool host_may_freeze(void);

/* The inode of our pid namespace, or 0 if that is the initial one. */
uint32_t host_pid_namespace(void);

uint64_t host_max_frequency(void);

/* The most frames that the kernel's own stack walks give us. */
uint32_t host_max_chain(void);

/* Adds them to @cpus. Returns 0 or a negative errno. */
int host_online_cpus(id_list *cpus);
