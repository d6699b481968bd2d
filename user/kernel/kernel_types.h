/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The few of the kernel's types that a BPF program refers to. For each type that it relocates,
 * libbpf searches all of the kernel's 150,000, which takes longer than the verifier does.
 */
#pragma once

#include <bpf/btf.h>

/*
 * The types of @kernel that have the name of one in @program, with all that they contain. Pointers
 * lead to void, since each step through one is a relocation of its own. NULL if out of memory.
 */
struct btf *kernel_types_excerpt(const struct btf *kernel, const struct btf *program);

/* Writes that excerpt of the running kernel's to @fd. Returns 0 or a negative errno. */
int kernel_types_write(const struct btf *program, int fd);
