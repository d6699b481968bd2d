/* SPDX-License-Identifier: BSD-2-Clause */
/* All that can be said about unwinding a stretch of an ELF file's code. */
#pragma once

#include "user/unwind/fde_index.h"
#include "user/unwind/rows.h"

/*
 * Fills @rows for the chunk that starts at file offset @offset. Their addresses are offsets in the
 * chunk. Code without usable unwind data gets RULE_FRAME_POINTER, as does all of it if @elf is
 * NULL. Returns 0 or -ENOMEM.
 */
int describe_chunk(const struct elf_file *elf, struct fde_index *index, uint64_t offset,
		   struct rows *rows);
