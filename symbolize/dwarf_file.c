// SPDX-License-Identifier: BSD-2-Clause
#include "symbolize/dwarf_file.h"

#include <dwarf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/shortage.h"
#include "base/text.h"
#include "base/util.h"

/* What follows ".debug_" in the name of a section that we need, or NULL. */
static const char *needed_kind(const char *name)
{
	static const char *const kinds[] = {
		"info",	  "abbrev",   "str",  "str_offsets", "addr",
		"ranges", "rnglists", "line", "line_str",
	};

	if (!starts_with(name, ".debug_") && !starts_with(name, ".zdebug_"))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (!strcmp(strchr(name, '_') + 1, kinds[i]))
			return kinds[i];
	return NULL;
}

/*
 * libdw inflates every section that it knows, and searches the disk for the file that
 * .gnu_debugaltlink names. It does neither for a section that has no content.
 */
static bool hide(Elf_Scn *section)
{
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header))
		return false;
	header.sh_type = SHT_NOBITS;
	return gelf_update_shdr(section, &header);
}

static const Elf_Data *inflated(Elf_Scn *handle, const struct elf_section *section)
{
	if (section->header.sh_flags & SHF_COMPRESSED && elf_compress(handle, 0, 0) < 0)
		return NULL;
	if (starts_with(section->name, ".zdebug_") && elf_compress_gnu(handle, 0, 0) < 0)
		return NULL;
	return elf_getdata(handle, NULL);
}

static bool load(struct dwarf_file *file, Elf_Scn *handle, const struct elf_section *section,
		 const char *kind)
{
	const Elf_Data *data = inflated(handle, section);

	if (!data)
		shortage_note(-errno);
	if (!data || (data->d_size && !data->d_buf))
		return false;

	struct cursor content = cursor_over(data->d_buf, data->d_size);

	if (!strcmp(kind, "info"))
		file->units_size = content.left;
	else if (!strcmp(kind, "line"))
		file->lines = content;
	else if (!strcmp(kind, "str"))
		file->strings = content;
	else if (!strcmp(kind, "line_str"))
		file->line_strings = content;
	else if (!strcmp(kind, "rnglists"))
		file->range_lists = content;

	/* libdw checks where a string starts, but not that it ends. */
	return !ends_with(kind, "str") || !content.left || !content.at[content.left - 1];
}

/* Hides and checks the sections. Returns false if it is not safe to give the file to libdw. */
static bool prepare_sections(struct dwarf_file *file, const struct elf_file *elf)
{
	vector_for_each(section, &elf->sections) {
		Elf_Scn *handle = elf_getscn(file->elf, elf_ndxscn(section->handle));
		const char *kind = needed_kind(section->name);

		if (section->header.sh_type == SHT_NOBITS || !strstr(section->name, "debug"))
			continue;
		if (kind && load(file, handle, section, kind)) {
			dwarf_file_drop_pages(file);
			continue;
		}
		if (kind)
			file->is_damaged = true;
		if (!hide(handle))
			return false;
	}
	return true;
}

/* A separate debug file keeps the addresses and flags of the sections that it has emptied. */
static uint64_t lowest_code_address(const struct elf_file *elf)
{
	uint64_t lowest = UINT64_MAX;

	vector_for_each(section, &elf->sections)
		if (section->header.sh_flags & SHF_EXECINSTR)
			lowest = MIN(lowest, section->header.sh_addr);
	return lowest;
}

/* If it cannot map a file, libelf quietly uses the heap, whose pages must not be dropped. */
static bool can_map(int fd)
{
	struct stat status;

	if (fstat(fd, &status))
		return false;

	void *trial = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	return trial != MAP_FAILED && !munmap(trial, status.st_size);
}

/* libdw cannot go on after this. Its own handler would flush the buffers of a parent process. */
static __attribute__((noreturn)) void out_of_memory(void)
{
	_exit(EXIT_FAILURE);
}

static void begin(struct dwarf_file *file)
{
	file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	if (!file->dwarf)
		return;
	dwarf_new_oom_handler(file->dwarf, out_of_memory);
	if (file->shared && file->shared->dwarf)
		dwarf_setalt(file->dwarf, file->shared->dwarf);
}

int dwarf_file_init(struct dwarf_file *file, const struct elf_file *elf,
		    const struct dwarf_file *shared)
{
	*file = (struct dwarf_file){ .shared = shared, .code_start = lowest_code_address(elf) };
	if (!can_map(elf->fd))
		return -ENOMEM;
	file->elf = elf_begin(elf->fd, ELF_C_READ_MMAP, NULL);
	if (!file->elf || !prepare_sections(file, elf)) {
		file->is_damaged = true;
	} else if (file->units_size) {
		begin(file);
		file->is_damaged |= !file->dwarf;
	}
	return 0;
}

void dwarf_file_deinit(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_end(file->elf);
	*file = (struct dwarf_file){};
}

int dwarf_file_restart(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	begin(file);
	return file->dwarf ? 0 : -ENOMEM;
}

void dwarf_file_drop_pages(const struct dwarf_file *file)
{
	size_t size;
	char *mapping = elf_rawfile(file->elf, &size);

	if (mapping)
		madvise(mapping, size, MADV_DONTNEED);
}

const char *dwarf_file_string(const struct dwarf_file *file, Dwarf_Attribute attribute)
{
	uint8_t offset_size;
	Dwarf_Word offset;
	Dwarf_Die unit;

	if (attribute.form != DW_FORM_GNU_strp_alt && attribute.form != DW_FORM_strp_sup)
		return dwarf_formstring(&attribute);

	/* libdw refuses a shared file that holds nothing but strings, and dwz does make those. */
	if (!file->shared ||
	    !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, &offset_size, NULL, NULL))
		return NULL;
	attribute.form = offset_size == 8 ? DW_FORM_data8 : DW_FORM_data4;
	return dwarf_formudata(&attribute, &offset) ? NULL :
						      string_at(file->shared->strings, offset);
}

Dwarf_Die *dwarf_file_reference(Dwarf_Attribute attribute, Dwarf_Die *target)
{
	Dwarf_Word offset;

	if (attribute.form != DW_FORM_ref_sup4 && attribute.form != DW_FORM_ref_sup8)
		return dwarf_formref_die(&attribute, target);

	/* libdw 0.188 would look these up in the wrong file. */
	Dwarf *shared = dwarf_getalt(dwarf_cu_getdwarf(attribute.cu));

	attribute.form = attribute.form == DW_FORM_ref_sup8 ? DW_FORM_data8 : DW_FORM_data4;
	if (!shared || dwarf_formudata(&attribute, &offset))
		return NULL;
	return dwarf_offdie(shared, offset, target);
}

/* libdw does not check the offset that it finds in a unit's table, and one of 64 bits can wrap. */
static bool has_wild_range_list(const struct dwarf_file *file, Dwarf_Die *die)
{
	struct cursor table = file->range_lists;
	Dwarf_Attribute attribute;
	Dwarf_Word index, base;
	uint8_t offset_size;
	Dwarf_Die unit;

	if (!dwarf_attr(die, DW_AT_ranges, &attribute) || attribute.form != DW_FORM_rnglistx ||
	    !dwarf_diecu(die, &unit, NULL, &offset_size) || offset_size != 8 ||
	    dwarf_cu_getdwarf(die->cu) != file->dwarf)
		return false;
	if (dwarf_formudata(&attribute, &index) || index > table.left ||
	    dwarf_formudata(dwarf_attr(&unit, DW_AT_rnglists_base, &attribute), &base))
		return true;
	cursor_skip(&table, base);
	cursor_skip(&table, index * offset_size);
	return cursor_u64(&table) > file->range_lists.left || table.failed;
}

int dwarf_file_next_range(const struct dwarf_file *file, Dwarf_Die *die, struct die_range *range)
{
	if (!range->next && has_wild_range_list(file, die))
		return -EBADMSG;
	do {
		ptrdiff_t next =
			dwarf_ranges(die, range->next, &range->base, &range->start, &range->end);

		/* libdw takes a single range that it cannot read for no range. */
		if (next < 0 || (!next && !range->next && dwarf_hasattr(die, DW_AT_high_pc)))
			return -EBADMSG;
		if (!next)
			return 0;
		range->next = next;
	} while (is_discarded(file, range->start));
	return 1;
}
