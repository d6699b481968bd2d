/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How a file reaches its thread-local variables. A library does so through an entry that the loader
 * fills in, which leads to whichever definition has won. A program's own are at fixed offsets from
 * the thread pointer.
 *
 * The result locates an entry by its ELF address, and has TLS_NONE if there is no way.
 */
#pragma once

#include "base/elf/elf_file.h"
#include "bpf/shared/tls.h"

/* For a variable that the file defines. @is_weak may be NULL. */
struct tls_access thread_local_find(const struct elf_file *elf, const char *name, bool *is_weak);

/* For the start of the block that holds all of the file's variables. */
struct tls_access thread_local_block(const struct elf_file *elf);
