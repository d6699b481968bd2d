/* SPDX-License-Identifier: BSD-2-Clause */
/* All that can be said about unwinding an ELF file's code. */
#pragma once

#include "base/elf/elf_file.h"
#include "user/unwind/rows.h"

struct unwind_data;

/* @elf must outlive the result. Missing or damaged data is no error. Returns 0 or -ENOMEM. */
int unwind_data_open(const struct elf_file *elf, struct unwind_data **data);
void unwind_data_close(struct unwind_data *data);

/* The file has a runtime's generated code, which is for that runtime to step. */
void unwind_data_spare_generated_code(struct unwind_data *data);

/*
 * Fills @rows for the chunk that starts at file offset @offset. Their addresses are offsets in the
 * chunk. Code for which no rule can be read or derived gets RULE_FRAME_POINTER, as does all of it
 * if @data is NULL. @offset may have FRAME_CALL_SITES. Returns 0 or -ENOMEM.
 */
int describe_chunk(struct unwind_data *data, uint64_t offset, struct rows *rows);

/* The start of the function that holds @address, or @address itself if that is not known. */
uint64_t unwind_data_function(struct unwind_data *data, uint64_t address);

/*
 * Replaces each of the sorted @addresses by that, more cheaply for one batch. For code with neither
 * unwind data nor a symbol that has a size, it reads the instructions. Returns 0 or -ENOMEM.
 */
int unwind_find_functions(const struct elf_file *elf, uint64_t *addresses, size_t count);
