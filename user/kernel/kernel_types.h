/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Makes a small BTF with only the kernel types that a BPF program refers to. libbpf searches all of
 * the kernel's 150,000 types for each one that it relocates, which takes longer than verifying the
 * program. Searching the excerpt instead is quick.
 */
#pragma once

#include <bpf/btf.h>

#include "base/cursor.h"
#include "base/vector.h"

/*
 * Sets @file to a BTF with the types of @kernel that share a name with one in @program, and the
 * types embedded in them. Pointers become void pointers, because CO-RE relocates each dereference
 * separately. Returns 0, -ENOMEM, or -EINVAL if @kernel is damaged or has a new kind of type.
 */
int kernel_types_excerpt(struct cursor kernel, const struct btf *program, char_vector *file);

/* Writes such an excerpt of the running kernel's BTF to @fd. Returns 0 or a negative errno. */
int kernel_types_write(const struct btf *program, int fd);
