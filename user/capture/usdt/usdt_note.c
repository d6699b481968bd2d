// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/usdt/usdt_note.h"

#include "base/cursor.h"
#include "base/util.h"
#include "bpf/shared/usdt_layout.h"

#define NT_STAPSDT 3

/* The programs with the most USDT probes have a few hundred KiB of notes. */
#define MAX_NOTES_SIZE (16 * MIB)

static bool to_offset(const struct elf_file *elf, uint64_t *address, uint32_t permission)
{
	const GElf_Phdr *segment = elf_file_segment_at(elf, *address);

	if (!segment || !(segment->p_flags & permission))
		return false;
	*address += segment->p_offset - segment->p_vaddr;
	return true;
}

static bool read_note(const struct elf_file *elf, struct cursor note, struct probe_place *place)
{
	place->probe = cursor_u64(&note);
	cursor_u64(&note); /* a base, which only prelink made use of */
	place->semaphore = cursor_u64(&note);

	const char *provider = cursor_string(&note), *name = cursor_string(&note);

	return !note.failed && !strcmp(provider, USDT_PROVIDER) && !strcmp(name, USDT_PROBE) &&
	       to_offset(elf, &place->probe, PF_X) && to_offset(elf, &place->semaphore, PF_W);
}

bool usdt_note_find(const struct elf_file *elf, struct probe_place *place)
{
	Elf_Data *notes =
		elf_file_section_data(elf_file_section(elf, ".note.stapsdt"), MAX_NOTES_SIZE);
	GElf_Nhdr header;

	for (size_t at = 0, name, body;
	     notes && (at = gelf_getnote(notes, at, &header, &name, &body));)
		if (header.n_type == NT_STAPSDT &&
		    read_note(elf, cursor_over((char *)notes->d_buf + body, header.n_descsz),
			      place))
			return true;
	return false;
}
