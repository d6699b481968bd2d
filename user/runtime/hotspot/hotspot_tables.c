// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/hotspot/hotspot_tables.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/util.h"

/* No JDK from 8 to 25 has half as many fields, types or options. */
#define MAX_ENTRIES 4096

#define MAX_NAME 64

const char *const hotspot_variable_names[HOTSPOT_VARIABLES] = {
	[TABLE_OF_FIELDS] = "gHotSpotVMStructs",
	[FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
	[FIELD_OWNER] = "gHotSpotVMStructEntryTypeNameOffset",
	[FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
	[FIELD_TYPE] = "gHotSpotVMStructEntryTypeStringOffset",
	[FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
	[FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
	[TABLE_OF_TYPES] = "gHotSpotVMTypes",
	[TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
	[TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
	[TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

struct name {
	char text[MAX_NAME];
};

static uint64_t read_column(const struct hotspot_tables *tables, uint64_t entry,
			    enum hotspot_variable column)
{
	return entry ? process_memory_word(tables->memory, entry + tables->variables[column]) : 0;
}

static struct name read_name(const struct hotspot_tables *tables, uint64_t address)
{
	struct name name = {};

	if (address)
		process_memory_string(tables->memory, name.text, sizeof(name.text), address);
	return name;
}

/* Never HASHMAP_NO_KEY. */
static uint64_t key_of(const char *name)
{
	return XXH3_64bits(name, strlen(name)) >> 1;
}

static uint64_t find_entry(const struct hashmap *entries, const char *name)
{
	const struct hashmap_entry *entry = hashmap_find(entries, key_of(name));

	return entry ? entry->number : 0;
}

/* In both tables, an entry with no name is the end. */
int hotspot_tables_load(struct hotspot_tables *tables)
{
	const uint64_t *variables = tables->variables;
	int err = 0;

	for (size_t i = 0; !err && i < MAX_ENTRIES; i++) {
		uint64_t entry = variables[TABLE_OF_FIELDS] + i * variables[FIELD_STRIDE];
		struct name owner = read_name(tables, read_column(tables, entry, FIELD_OWNER));
		struct name field = read_name(tables, read_column(tables, entry, FIELD_NAME));
		char name[2 * MAX_NAME + 1];

		if (!*owner.text)
			break;
		snprintf(name, sizeof(name), "%s::%s", owner.text, field.text);
		err = hashmap_put(&tables->fields, key_of(name), entry);
	}
	for (size_t i = 0; !err && i < MAX_ENTRIES; i++) {
		uint64_t entry = variables[TABLE_OF_TYPES] + i * variables[TYPE_STRIDE];
		struct name type = read_name(tables, read_column(tables, entry, TYPE_NAME));

		if (!*type.text)
			break;
		err = hashmap_put(&tables->types, key_of(type.text), entry);
	}
	return err;
}

void hotspot_tables_deinit(struct hotspot_tables *tables)
{
	hashmap_deinit(&tables->fields);
	hashmap_deinit(&tables->types);
}

uint64_t hotspot_type_size(const struct hotspot_tables *tables, const char *type)
{
	return read_column(tables, find_entry(&tables->types, type), TYPE_SIZE);
}

struct hotspot_field hotspot_find_field(const struct hotspot_tables *tables, const char *name)
{
	uint64_t entry = find_entry(&tables->fields, name);
	uint64_t offset = read_column(tables, entry, FIELD_OFFSET);
	struct name type = read_name(tables, read_column(tables, entry, FIELD_TYPE));
	uint64_t size = hotspot_type_size(tables, type.text);
	struct hotspot_field field = { offset, size && size < sizeof(size) ? size : sizeof(size) };

	return entry && field.offset == offset ? field : (struct hotspot_field){};
}

uint64_t hotspot_value(const struct hotspot_tables *tables, uint64_t object, const char *name)
{
	struct hotspot_field field = hotspot_find_field(tables, name);
	uint64_t value = 0;

	object = object ?: read_column(tables, find_entry(&tables->fields, name), FIELD_ADDRESS);
	process_memory_read(tables->memory, &value, field.size, object + field.offset);
	return value;
}

bool hotspot_has_option(const struct hotspot_tables *tables, const char *name)
{
	/* The second are JDK 8's. */
	static const struct option_names {
		const char *type, *array, *name, *address;
	} known[] = {
		{ "JVMFlag", "JVMFlag::flags", "JVMFlag::_name", "JVMFlag::_addr" },
		{ "Flag", "Flag::flags", "Flag::_name", "Flag::_addr" },
	};
	const struct option_names *names = &known[!hotspot_type_size(tables, known[0].type)];
	uint64_t option = hotspot_value(tables, 0, names->array);
	uint64_t size = hotspot_type_size(tables, names->type);
	size_t offset = hotspot_find_field(tables, names->name).offset;

	for (size_t i = 0; i < MAX_ENTRIES; i++, option += size) {
		struct name found =
			read_name(tables, process_memory_word(tables->memory, option + offset));

		if (!*found.text)
			break;
		if (!strcmp(found.text, name))
			return (uint8_t)process_memory_word(
				       tables->memory,
				       hotspot_value(tables, option, names->address)) == 1;
	}
	return false;
}
