// SPDX-License-Identifier: BSD-2-Clause
#include "base/elf/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "base/fs.h"
#include "base/shortage.h"
#include "base/util.h"

/* Linked programs have tens of sections and segments, and a few hundred bytes of notes. */
#define MAX_HEADERS	  4096
#define MAX_SECTION_NAMES MIB
#define MAX_NOTES	  (4 * KIB)

/* Small reads are buffered. They come in order, as when checking the padding between functions. */
#define MAX_SMALL_READ 256

struct elf_block {
	uint64_t offset, size;
	uint8_t bytes[16 * KIB];
};

/*
 * libelf allocates memory for every section that the header claims. If e_shnum is 0, the count
 * comes from the first section header and has no limit. Such a file is refused before libelf sees
 * it.
 */
static bool has_sane_header(int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;
	struct stat status;

	/* Skip files in /proc and tracefs, which have size 0. Reading can consume their data. */
	if (fstat(fd, &status) || status.st_size < (off_t)sizeof(header))
		return false;
	if (read_at(fd, &header, sizeof(header), 0) || header.wide.e_ident[EI_DATA] != ELFDATA2LSB)
		return false;
	if (header.wide.e_ident[EI_CLASS] == ELFCLASS32)
		return header.narrow.e_shnum || !header.narrow.e_shoff;
	return header.wide.e_shnum || !header.wide.e_shoff;
}

static int read_segments(struct elf_file *file)
{
	if (file->header.e_phnum > MAX_HEADERS)
		return -ENOEXEC;
	for (int i = 0; i < file->header.e_phnum; i++) {
		GElf_Phdr segment;

		if (!gelf_getphdr(file->elf, i, &segment))
			return -ENOEXEC;
		if (vector_push(&file->segments, segment))
			return -ENOMEM;
	}
	return 0;
}

/* A program can run without section headers, so damaged ones count as absent and are no error. */
static int read_sections(struct elf_file *file)
{
	size_t names = file->header.e_shstrndx;
	struct elf_section section = {};

	if (!gelf_getshdr(elf_getscn(file->elf, names), &section.header) ||
	    section.header.sh_size > MAX_SECTION_NAMES || section.header.sh_flags & SHF_COMPRESSED)
		return 0;
	while (file->sections.count < MAX_HEADERS &&
	       (section.handle = elf_nextscn(file->elf, section.handle)) &&
	       gelf_getshdr(section.handle, &section.header)) {
		section.name = elf_strptr(file->elf, names, section.header.sh_name) ?: "";
		if (vector_push(&file->sections, section))
			return -ENOMEM;
	}
	return 0;
}

static int read_headers(struct elf_file *file)
{
	elf_version(EV_CURRENT);
	if (has_sane_header(file->fd))
		file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
	if (!file->elf || !gelf_getehdr(file->elf, &file->header))
		return -ENOEXEC;
	return read_segments(file) ?: read_sections(file);
}

int elf_file_open(int fd, struct elf_file **file)
{
	struct elf_file *new = calloc(1, sizeof(*new));

	if (!new)
		return shortage_note(-ENOMEM);

	/* This allocation may fail: without the buffer, reads are only slower. */
	new->block = malloc(sizeof(*new->block));
	if (new->block)
		new->block->offset = new->block->size = 0;
	errno = 0;
	new->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	int err = new->fd < 0 ? shortage_note(-errno) : read_headers(new);

	/* When libelf runs out of memory, the file looks damaged or empty, so check errno. */
	if (errno == ENOMEM)
		err = shortage_note(-ENOMEM);
	if (err)
		elf_file_close(new);
	else
		*file = new;
	return err;
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	cleanup_close(&file->fd);
	vector_deinit(&file->segments);
	vector_for_each(section, &file->sections)
		free(section->pages);
	vector_deinit(&file->sections);
	free(file->block);
	free(file);
}

const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
	vector_for_each(segment, &file->segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

const GElf_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address)
{
	vector_for_each(segment, &file->segments)
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	return NULL;
}

const GElf_Phdr *elf_file_code_at_offset(const struct elf_file *file, uint64_t offset)
{
	vector_for_each(segment, &file->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    offset - segment->p_offset < segment->p_filesz)
			return segment;
	return NULL;
}

const struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
	vector_for_each(section, &file->sections)
		if (section->header.sh_type != SHT_NOBITS && !strcmp(section->name, name))
			return section;
	return NULL;
}

const struct elf_section *elf_file_linked(const struct elf_file *file,
					  const struct elf_section *section)
{
	/* The list leaves out section 0. */
	size_t index = section ? section->header.sh_link - 1 : SIZE_MAX;

	return index < file->sections.count ? &file->sections.items[index] : NULL;
}

const Elf_Data *elf_file_strings(const struct elf_section *section, size_t max_size)
{
	const Elf_Data *data = elf_file_section_data(section, max_size);

	return data && data->d_size && !((const char *)data->d_buf)[data->d_size - 1] ? data : NULL;
}

Elf_Data *elf_file_section_data(const struct elf_section *section, size_t max_size)
{
	GElf_Shdr header;
	GElf_Chdr packed;

	/* Read the header again, since decompressing changes it and section->header is a copy. */
	if (!section || !gelf_getshdr(section->handle, &header) || header.sh_size > max_size)
		return NULL;
	if (header.sh_flags & SHF_COMPRESSED &&
	    (!gelf_getchdr(section->handle, &packed) || packed.ch_size > max_size ||
	     elf_compress(section->handle, 0, 0) < 0))
		return NULL;

	Elf_Data *data = elf_getdata(section->handle, NULL);

	return data && data->d_buf ? data : NULL;
}

static int read_small(int fd, struct elf_block *block, void *data, size_t size, uint64_t offset)
{
	if (offset - block->offset > block->size || offset - block->offset + size > block->size) {
		ssize_t length = pread(fd, block->bytes, sizeof(block->bytes), (off_t)offset);

		block->offset = offset;
		block->size = MAX(length, 0);
		if (block->size < size)
			return read_at(fd, data, size, offset);
	}
	memcpy(data, block->bytes + (offset - block->offset), size);
	return 0;
}

int elf_file_read(const struct elf_file *file, uint64_t address, void *data, size_t size)
{
	const GElf_Phdr *segment = elf_file_segment_at(file, address);

	if (!segment || size > segment->p_filesz - (address - segment->p_vaddr))
		return -EFAULT;

	uint64_t offset = address - segment->p_vaddr + segment->p_offset;

	if (file->block && size && size <= MAX_SMALL_READ)
		return read_small(file->fd, file->block, data, size, offset);
	return read_at(file->fd, data, size, offset);
}

void build_id_text(const uint8_t *bytes, size_t size, char id[BUILD_ID_TEXT_SIZE])
{
	id[0] = '\0';
	for (size_t i = 0; 2 * size < BUILD_ID_TEXT_SIZE && i < size; i++)
		snprintf(id + 2 * i, 3, "%02x", bytes[i]);
}

void build_id_from_notes(const void *notes, size_t size, char id[BUILD_ID_TEXT_SIZE])
{
	struct cursor cursor = cursor_over(notes, size);

	id[0] = '\0';
	while (cursor.left) {
		uint64_t name_size = cursor_u32(&cursor);
		uint64_t id_size = cursor_u32(&cursor);
		uint32_t type = cursor_u32(&cursor);
		const char *name = cursor_skip(&cursor, roundup(name_size, 4));
		const uint8_t *bytes = cursor_skip(&cursor, id_size);

		if (name && bytes && type == NT_GNU_BUILD_ID && name_size == sizeof("GNU") &&
		    !memcmp(name, "GNU", sizeof("GNU"))) {
			build_id_text(bytes, id_size, id);
			return;
		}
		cursor_skip(&cursor, -id_size % 4);
	}
}

static void build_id_at(const struct elf_file *file, uint64_t offset, uint64_t size, char *id)
{
	uint8_t notes[MAX_NOTES];

	size = MIN(size, sizeof(notes));
	if (!id[0] && !read_at(file->fd, notes, size, offset))
		build_id_from_notes(notes, size, id);
}

void elf_file_build_id(const struct elf_file *file, char id[BUILD_ID_TEXT_SIZE])
{
	const struct elf_section *section = elf_file_section(file, ".note.gnu.build-id");

	id[0] = '\0';
	if (section)
		build_id_at(file, section->header.sh_offset, section->header.sh_size, id);
	vector_for_each(segment, &file->segments)
		if (segment->p_type == PT_NOTE)
			build_id_at(file, segment->p_offset, segment->p_filesz, id);
}
