/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Makes a small BTF with only the kernel types that a BPF program refers to. libbpf searches all of
 * the kernel's 150,000 types for each one that it relocates, which takes longer than verifying the
 * program. Searching the excerpt instead is quick.
 */
#pragma once

#include <bpf/btf.h>

/*
 * Returns the types of @kernel that share a name with one in @program, and the types embedded in
 * them, or NULL if out of memory. Pointers become void pointers, because CO-RE relocates each
 * dereference separately.
 */
struct btf *kernel_types_excerpt(const struct btf *kernel, const struct btf *program);

/* Writes such an excerpt of the running kernel's BTF to @fd. Returns 0 or a negative errno. */
int kernel_types_write(const struct btf *program, int fd);
