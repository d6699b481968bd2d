/* SPDX-License-Identifier: BSD-2-Clause */
/* Names for PLT stubs, which have no symbols: each jumps through a slot that a relocation names. */
#pragma once

#include "base/hashmap.h"
#include "symbolize/symtab.h"

/* The owner sets ->elf and ->symbols, and zeroes the rest. */
struct plt {
	const struct elf_file *elf;
	const struct elf_file *symbols; /* the one with the best .symtab */
	struct hashmap slots;		/* address -> name; read on first use */
	bool is_read;
};

void plt_deinit(struct plt *plt);

/* The function that the stub at @address leads to, or NULL. The name belongs to the files. */
const char *plt_target(struct plt *plt, uint64_t address);
