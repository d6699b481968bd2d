// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/usdt/probe_search.h"

#include "bpf/shared/usdt_layout.h"
#include "user/capture/usdt/usdt_note.h"

int probe_search_events(const struct elf_file *elf, struct probe_findings *findings)
{
	struct usdt_note note = {};

	if (!usdt_note_next(elf, USDT_PROVIDER, USDT_PROBE, &note) || !note.semaphore)
		return 0;
	return vector_push(&findings->places,
			   (struct probe_place){ note.offset, .semaphore = note.semaphore });
}
