// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/hotspot/hotspot_tables.h"

#include <string.h>

#include "base/elf/elf_symbols.h"
#include "base/util.h"

/* No JDK from 8 to 25 has half as many fields, types or flags. */
#define MAX_ENTRIES 4096

#define MAX_NAME 64

static const char *const variable_names[HOTSPOT_VARIABLES] = {
	[HOTSPOT_FIELDS] = "gHotSpotVMStructs",
	[HOTSPOT_FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
	[HOTSPOT_FIELD_TYPE] = "gHotSpotVMStructEntryTypeNameOffset",
	[HOTSPOT_FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
	[HOTSPOT_FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
	[HOTSPOT_FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
	[HOTSPOT_TYPES] = "gHotSpotVMTypes",
	[HOTSPOT_TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
	[HOTSPOT_TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
	[HOTSPOT_TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

bool hotspot_tables_find(const struct elf_file *elf, uint64_t bias,
			 const struct process_memory *memory, struct hotspot_tables *tables)
{
	struct elf_symbol symbols[HOTSPOT_VARIABLES];

	for (size_t i = 0; i < HOTSPOT_VARIABLES; i++)
		symbols[i] = (struct elf_symbol){ .name = variable_names[i] };
	elf_symbols_find(elf, SHT_DYNSYM, symbols, HOTSPOT_VARIABLES);
	tables->memory = memory;
	for (size_t i = 0; i < HOTSPOT_VARIABLES; i++) {
		if (!symbols[i].is_found)
			return false;
		tables->values[i] = process_memory_word(memory, bias + symbols[i].address);
	}
	return true;
}

/* An array in the JVM, whose entries each point to a name. An entry with no name ends it. */
struct named_array {
	uint64_t start, stride, name_offset;
};

static bool is_text(const struct process_memory *memory, uint64_t address, const char *wanted)
{
	char text[MAX_NAME];

	process_memory_string(memory, text, sizeof(text), address);
	return !strcmp(text, wanted);
}

/* The first entry from *@index on that has the @name, or 0. It leaves *@index at that entry. */
static uint64_t find_entry(const struct process_memory *memory, struct named_array array,
			   const char *name, size_t *index)
{
	for (; *index < MAX_ENTRIES; ++*index) {
		uint64_t entry = array.start + *index * array.stride;
		uint64_t text = process_memory_word(memory, entry + array.name_offset);

		if (!text)
			break;
		if (is_text(memory, text, name))
			return entry;
	}
	return 0;
}

/* A field's offset, or with HOTSPOT_FIELD_ADDRESS a static one's address. 0 if it is unknown. */
static uint64_t find_field(const struct hotspot_tables *tables, const char *type, const char *field,
			   enum hotspot_variable column)
{
	const struct process_memory *memory = tables->memory;
	const uint64_t *values = tables->values;
	struct named_array fields = { values[HOTSPOT_FIELDS], values[HOTSPOT_FIELD_STRIDE],
				      values[HOTSPOT_FIELD_TYPE] };
	uint64_t entry;

	for (size_t i = 0; (entry = find_entry(memory, fields, type, &i)); i++)
		if (is_text(memory, process_memory_word(memory, entry + values[HOTSPOT_FIELD_NAME]),
			    field))
			return process_memory_word(memory, entry + values[column]);
	return 0;
}

/* 0 if the type is unknown. */
static uint64_t find_size(const struct hotspot_tables *tables, const char *type)
{
	const uint64_t *values = tables->values;
	struct named_array types = { values[HOTSPOT_TYPES], values[HOTSPOT_TYPE_STRIDE],
				     values[HOTSPOT_TYPE_NAME] };
	uint64_t entry = find_entry(tables->memory, types, type, &(size_t){ 0 });

	return entry ? process_memory_word(tables->memory, entry + values[HOTSPOT_TYPE_SIZE]) : 0;
}

int hotspot_boolean_flag(const struct hotspot_tables *tables, const char *name)
{
	const struct process_memory *memory = tables->memory;

	/* The second name is JDK 8's. */
	uint64_t size = find_size(tables, "JVMFlag");
	const char *type = size ? "JVMFlag" : "Flag";
	struct named_array flags = {
		process_memory_word(memory,
				    find_field(tables, type, "flags", HOTSPOT_FIELD_ADDRESS)),
		size ?: find_size(tables, type),
		find_field(tables, type, "_name", HOTSPOT_FIELD_OFFSET),
	};
	uint64_t flag = find_entry(memory, flags, name, &(size_t){ 0 });
	uint64_t pointer = flag + find_field(tables, type, "_addr", HOTSPOT_FIELD_OFFSET);
	uint8_t value;

	if (!flag || !process_memory_read(memory, &value, sizeof(value),
					  process_memory_word(memory, pointer)))
		return -ENOENT;
	return value <= 1 ? value : -ENOENT;
}
