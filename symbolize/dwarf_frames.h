/* SPDX-License-Identifier: BSD-2-Clause */
/* Source lines and inlined calls from DWARF 4 and 5. */
#pragma once

#include "base/elf/elf_file.h"
#include "symbolize/source_frame.h"

struct dwarf_source {
	const struct elf_file *debug;
	const struct elf_file *shared; /* the file that dwz moved common data to, or NULL */
};

/*
 * Calls @found once, in any order, for each of the sorted @addresses that @source has anything on.
 *
 * libdw inflates whole sections, and opens whatever path a split unit gives, so this belongs in a
 * confined worker. Returns 0, -ENOMEM, whatever @found stopped with, or -EBADMSG if
 * some or all of the data could not be read; what has been passed on by then still holds.
 */
int dwarf_frames(const struct dwarf_source *source, const struct code_address *addresses,
		 size_t count, source_frames_fn *found, void *context);
