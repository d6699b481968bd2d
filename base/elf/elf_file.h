/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads an untrusted ELF file. The file is read with pread() and never mapped, so one that shrinks
 * meanwhile gives errors instead of SIGBUS. "Address" means the ELF virtual address. These
 * functions log nothing, since only the caller knows the file's name.
 */
#pragma once

#include <gelf.h>
#include <stdbool.h>

#include "base/vector.h"

#define BUILD_ID_TEXT_SIZE (2 * 64 + 1)

struct elf_section {
	GElf_Shdr header;
	const char *name;
	Elf_Scn *handle;
	char *pages; /* for a string table: the pages that elf_symbols.c has read so far */
};

struct elf_file {
	int fd;
	Elf *elf;
	GElf_Ehdr header;
	VECTOR(GElf_Phdr) segments;
	VECTOR(struct elf_section) sections;
	struct elf_block *block; /* a read-ahead buffer for small reads */
};

/* Keeps its own copy of @fd. Returns 0, -ENOEXEC for anything but ELF, or another error. */
int elf_file_open(int fd, struct elf_file **file);
void elf_file_close(struct elf_file *file);

/* These return NULL if there is none. A section without content (SHT_NOBITS) counts as none. */
const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);
const GElf_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address);
const GElf_Phdr *elf_file_code_at_offset(const struct elf_file *file, uint64_t offset);
const struct elf_section *elf_file_linked(const struct elf_file *file,
					  const struct elf_section *section);
const struct elf_section *elf_file_section(const struct elf_file *file, const char *name);

/*
 * Returns the section's content, decompressed if need be, which the file owns. Returns NULL if the
 * section is damaged or larger than @max_size.
 */
Elf_Data *elf_file_section_data(const struct elf_section *section, size_t max_size);

/* The same for a string table, and checks that it ends in NUL. Both accept a NULL @section. */
const Elf_Data *elf_file_strings(const struct elf_section *section, size_t max_size);

/* Reads the bytes that are loaded at @address. */
int elf_file_read(const struct elf_file *file, uint64_t address, void *data, size_t size);

/* The GNU build id in hexadecimal, or "". */
void elf_file_build_id(const struct elf_file *file, char id[BUILD_ID_TEXT_SIZE]);
void build_id_text(const uint8_t *bytes, size_t size, char id[BUILD_ID_TEXT_SIZE]);
void build_id_from_notes(const void *notes, size_t size, char id[BUILD_ID_TEXT_SIZE]);
