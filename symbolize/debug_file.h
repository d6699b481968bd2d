/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds the files that hold an ELF file's debug data, wherever distributions put them. A file is
 * accepted only if it has the wanted build id or checksum. These functions return NULL if there is
 * no such file, and the caller closes any other result. side_file.h does the actual opening, which
 * for a confined worker happens in its broker.
 */
#pragma once

#include "base/elf/elf_file.h"
#include "symbolize/side_file.h"

/* Searches by build id, then by .gnu_debuglink, and last tries the copy in @search. */
struct elf_file *debug_file_open(const struct elf_file *elf, const struct debug_search *search,
				 struct debug_place *place);

/*
 * @dwarf is the profiled file, or the result of debug_file_open(). The first function opens the
 * file to which dwz has moved shared data, by .gnu_debugaltlink or .debug_sup. The second returns a
 * descriptor for the split unit that libdw expects at @path, or -errno.
 */
struct elf_file *debug_file_open_shared(const struct elf_file *dwarf, struct side_files *files);
int debug_file_open_split(const struct elf_file *dwarf, struct side_files *files, const char *path);

/* Sets @id to the build id of the shared file, or to "" if @debug needs none. */
void debug_file_shared_id(const struct elf_file *debug, char id[BUILD_ID_TEXT_SIZE]);

/* The ELF file at @fd, if it has @build_id. Takes over @fd, which may be negative. */
struct elf_file *debug_file_if_id(int fd, const char *build_id);
