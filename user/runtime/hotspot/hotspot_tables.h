/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The tables in which HotSpot describes its own structures, for debuggers. They are filled in when
 * libjvm.so is loaded, so they have to be read from a live process.
 */
#pragma once

#include "base/elf/elf_file.h"
#include "user/runtime/process_memory.h"

/*
 * The variables that libjvm.so exports, which say where the tables are and how they are laid out.
 */
enum hotspot_variable {
	HOTSPOT_FIELDS,
	HOTSPOT_FIELD_STRIDE,
	HOTSPOT_FIELD_TYPE,
	HOTSPOT_FIELD_NAME,
	HOTSPOT_FIELD_OFFSET,
	HOTSPOT_FIELD_ADDRESS,
	HOTSPOT_TYPES,
	HOTSPOT_TYPE_STRIDE,
	HOTSPOT_TYPE_NAME,
	HOTSPOT_TYPE_SIZE,
	HOTSPOT_VARIABLES,
};

struct hotspot_tables {
	const struct process_memory *memory;
	uint64_t values[HOTSPOT_VARIABLES];
};

/* Returns false if @elf, which lies @bias above its own addresses, has no such tables. */
bool hotspot_tables_find(const struct elf_file *elf, uint64_t bias,
			 const struct process_memory *memory, struct hotspot_tables *tables);

/* Reads a boolean -XX option. Returns 0 or 1, or -ENOENT if it cannot be found. */
int hotspot_boolean_flag(const struct hotspot_tables *tables, const char *name);
