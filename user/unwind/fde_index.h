/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The functions of an ELF file that have unwind data, in order of address. With .eh_frame_hdr,
 * only that is read up front, and each function's entry when it is asked for.
 */
#pragma once

#include "base/elf/elf_file.h"
#include "user/unwind/cfi_entry.h"

struct fde_index;

/* @elf must outlive the index. Missing or damaged data gives a shorter index, not an error. */
int fde_index_create(const struct elf_file *elf, struct fde_index **index);
void fde_index_destroy(struct fde_index *index);

/* A cheaper one, which may leave out functions that hold none of the sorted @addresses. */
int fde_index_create_near(const struct elf_file *elf, const uint64_t *addresses, size_t count,
			  struct fde_index **index);

size_t fde_index_count(const struct fde_index *index);
uint64_t fde_index_start(const struct fde_index *index, size_t position);

/* The position of the last function that starts at or before @address, or else 0. */
size_t fde_index_search(const struct fde_index *index, uint64_t address);

/* Returns false for a damaged entry. @fde points into the index, until the next call. */
bool fde_index_read(struct fde_index *index, size_t position, struct fde *fde);

/* Finds the start of the function that holds @address. */
bool fde_index_function(struct fde_index *index, uint64_t address, uint64_t *start);
