/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The files that hold an ELF file's debug data, wherever distributions put them. One is accepted
 * only if its build id or checksum is the one that was asked for. A function that opens one
 * returns NULL if there is none; the caller closes any other result. Opening is left to
 * side_file.h, which in a confined worker runs in the broker.
 */
#pragma once

#include "base/elf/elf_file.h"
#include "symbolize/side_file.h"

/* By build id, or else by .gnu_debuglink, or else the copy that @search has. */
struct elf_file *debug_file_open(const struct elf_file *elf, const struct debug_search *search,
				 struct debug_place *place);

/*
 * These two are for @dwarf, which is the profiled file or the one that debug_file_open() gave.
 * The first opens the file that dwz has moved part of it to, by .gnu_debugaltlink or .debug_sup.
 * The second returns a descriptor for the split unit that libdw looks for at @path, or -errno.
 */
struct elf_file *debug_file_open_shared(const struct elf_file *dwarf, struct side_files *files);
int debug_file_open_split(const struct elf_file *dwarf, struct side_files *files, const char *path);

/* Sets @id to the build id of the shared file, or to "" if @debug needs none. */
void debug_file_shared_id(const struct elf_file *debug, char id[BUILD_ID_TEXT_SIZE]);

/* The ELF file at @fd, if it has @build_id. Takes over @fd, which may be negative. */
struct elf_file *debug_file_if_id(int fd, const char *build_id);
