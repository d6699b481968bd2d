/* SPDX-License-Identifier: BSD-2-Clause */
/* Source lines and inlined calls from DWARF 4 and 5. */
#pragma once

#include "base/elf_file.h"
#include "symbolize/source_frame.h"

struct dwarf_source {
	const struct elf_file *debug;
	const struct elf_file *shared; /* the file that dwz moved common data to, or NULL */

	/*
	 * libdw opens whatever path a split unit gives. Root in a container can make a device node
	 * that the container may not open but we may, and merely opening some, a watchdog for one,
	 * does harm.
	 */
	bool may_open_split_units;
};

/*
 * Calls @found once, in any order, for each of the sorted @addresses that @source has anything on.
 *
 * libdw inflates whole sections and opens split units by itself, so this belongs in a process that
 * has limits and can be killed. Returns 0, -ENOMEM, whatever @found stopped with, or -EBADMSG if
 * some or all of the data could not be read; what has been passed on by then still holds.
 */
int dwarf_frames(const struct dwarf_source *source, const struct code_address *addresses,
		 size_t count, source_frames_fn *found, void *context);
