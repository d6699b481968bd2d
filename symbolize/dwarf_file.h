/* SPDX-License-Identifier: BSD-2-Clause */
/* Opens a debug file for libdw, and hides from it every section that naming does not need. */
#pragma once

#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "base/elf/elf_file.h"

struct dwarf_file {
	Elf *elf;
	Dwarf *dwarf;			 /* NULL if there are no units */
	const struct dwarf_file *shared; /* NULL if there is none */
	struct cursor lines, strings, line_strings, range_lists;
	uint64_t code_start;
	size_t units_size;
	bool is_damaged; /* some section could not be read */
};

/*
 * @elf and @shared must outlive @file. Returns 0 or -ENOMEM. A damaged section only sets
 * ->is_damaged. dwarf_file_deinit() accepts @file after a failure too, and when it is zeroed.
 */
int dwarf_file_init(struct dwarf_file *file, const struct elf_file *elf,
		    const struct dwarf_file *shared);
void dwarf_file_deinit(struct dwarf_file *file);

/* Frees libdw's caches, which makes every Dwarf_Die invalid. Returns 0 or -ENOMEM. */
int dwarf_file_restart(struct dwarf_file *file);

/* Gives back the pages of the file that have been touched. Pointers into it stay valid. */
void dwarf_file_drop_pages(const struct dwarf_file *file);

/* These follow @attribute into the shared file if need be, and return NULL if that fails. */
const char *dwarf_file_string(const struct dwarf_file *file, Dwarf_Attribute attribute);
Dwarf_Die *dwarf_file_reference(Dwarf_Attribute attribute, Dwarf_Die *target);

struct die_range {
	Dwarf_Addr start, end, base;
	ptrdiff_t next;
};

/*
 * Moves @range, which starts zeroed, to the next range of @die that was not discarded. Returns 1, 0
 * if there are no more, or -EBADMSG.
 */
int dwarf_file_next_range(const struct dwarf_file *file, Dwarf_Die *die, struct die_range *range);

/* The string at @offset of a string section, or NULL. */
static inline const char *string_at(struct cursor section, uint64_t offset)
{
	cursor_skip(&section, offset);

	const char *string = cursor_string(&section);

	return section.failed ? NULL : string;
}

/*
 * A linker leaves the debug data of a function that it discards, and moves it to address 0, 1, -1
 * or -2. From there a long one reaches real code, so a range is judged by where it starts.
 */
static inline bool is_discarded(const struct dwarf_file *file, uint64_t start)
{
	return start < file->code_start || start >= UINT64_MAX - 1 || start == UINT32_MAX ||
	       start == UINT32_MAX - 1;
}
