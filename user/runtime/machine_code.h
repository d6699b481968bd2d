/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds what a stripped interpreter does not name, in the code of the functions that it exports.
 *
 * On x86-64 this needs no decoder, which the static build lacks. It tries every offset, so some of
 * what it finds is no instruction, and a caller must check what it is given.
 * A function is an address and a size, and one of size 0 stands for none.
 */
#pragma once

#include "base/elf/elf_symbols.h"
#include "user/runtime/runtime.h"

/* Whether the file is a 64-bit one for this architecture. All that follows assumes so. */
bool machine_code_is_ours(const struct elf_file *elf);

/* Where the @size bytes at @address are in the file. It is empty if they are not. */
struct file_range machine_code_range(const struct elf_file *elf, uint64_t address, uint64_t size);

/* Fills in file_probe's ->loop for that function. Returns false if it is not in the file. */
bool machine_code_loop(const struct elf_file *elf, struct unwind_data *functions,
		       const struct elf_symbol *function, struct file_range loop[2]);

/* The largest function that @function calls, or jumps to as it ends. */
struct elf_symbol machine_code_main_callee(const struct elf_file *elf,
					   struct unwind_data *functions,
					   const struct elf_symbol *function);

struct machine_call {
	uint64_t return_address;
	struct elf_symbol callee;
};

/* Lists the first direct calls that @function makes, and returns their number. */
size_t machine_code_calls(const struct elf_file *elf, struct unwind_data *functions,
			  const struct elf_symbol *function, struct machine_call *calls,
			  size_t room);

/* The first address that @function reads or computes, and for which @fits is true; or 0. */
uint64_t machine_code_data(const struct elf_file *elf, const struct elf_symbol *function,
			   bool (*fits)(const struct elf_file *elf, uint64_t address));

/* The same, but it passes over the address @known. */
uint64_t machine_code_other_data(const struct elf_file *elf, const struct elf_symbol *function,
				 bool (*fits)(const struct elf_file *elf, uint64_t address),
				 uint64_t known);

/* The offset of the first word that @function reads from an object, 256 bytes in or more; or 0. */
uint32_t machine_code_far_field(const struct elf_file *elf, const struct elf_symbol *function);

/* Whether @address is in the section @name. */
bool machine_code_is_in(const struct elf_file *elf, const char *name, uint64_t address);

/* Sets @text to what follows the first @start in the section @name, or to "". */
void machine_code_text_after(const struct elf_file *elf, const char *name, const char *start,
			     char *text, size_t size);

/* The address of the first instruction in the file that computes the address of @text, or 0. */
uint64_t machine_code_user_of(const struct elf_file *elf, const char *text);
