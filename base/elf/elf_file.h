/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An ELF file that nobody vouches for. It is read with pread(), never mapped, so one that shrinks
 * under us gives errors and no SIGBUS. "Address" means the ELF virtual address. Nothing is
 * reported: the caller knows the file's name.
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
	char *pages; /* of a table of names, as far as elf_symbols.c has read it */
};

struct elf_file {
	int fd;
	Elf *elf;
	GElf_Ehdr header;
	VECTOR(GElf_Phdr) segments;
	VECTOR(struct elf_section) sections;
	struct elf_block *block; /* what the last small read brought in */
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

/* The content, inflated if need be and owned by @file. NULL if damaged or past @max_size. */
Elf_Data *elf_file_section_data(const struct elf_section *section, size_t max_size);

/* The same for a string table, which is sure to end in NUL. Both take NULL for @section. */
const Elf_Data *elf_file_strings(const struct elf_section *section, size_t max_size);

/* Reads the bytes that are loaded at @address. */
int elf_file_read(const struct elf_file *file, uint64_t address, void *data, size_t size);

/* The GNU build id in hexadecimal, or "". */
void elf_file_build_id(const struct elf_file *file, char id[BUILD_ID_TEXT_SIZE]);
void build_id_text(const uint8_t *bytes, size_t size, char id[BUILD_ID_TEXT_SIZE]);
void build_id_from_notes(const void *notes, size_t size, char id[BUILD_ID_TEXT_SIZE]);
