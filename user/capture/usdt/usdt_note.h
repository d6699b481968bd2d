/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds libstacktap's probe in a file, by its USDT note. A damaged file counts as having none. */
#pragma once

#include "base/elf/elf_file.h"

/* Offsets in the file. */
struct probe_place {
	uint64_t probe, semaphore;
};

bool usdt_note_find(const struct elf_file *elf, struct probe_place *place);
