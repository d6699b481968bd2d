/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The tables in which HotSpot describes its own structures, for debuggers. They are filled in when
 * libjvm.so is loaded, so they have to be read from a live process. A field goes by its name in
 * C++, as in "CodeBlob::_name".
 */
#pragma once

#include "base/hashmap.h"
#include "bpf/runtime/hotspot/hotspot.h"
#include "user/runtime/process_memory.h"

/* libjvm.so exports these variables, which say where the tables are and how they are laid out. */
enum hotspot_variable {
	TABLE_OF_FIELDS,
	FIELD_STRIDE,
	FIELD_OWNER,
	FIELD_NAME,
	FIELD_TYPE,
	FIELD_OFFSET,
	FIELD_ADDRESS,
	TABLE_OF_TYPES,
	TYPE_STRIDE,
	TYPE_NAME,
	TYPE_SIZE,
	HOTSPOT_VARIABLES,
};

extern const char *const hotspot_variable_names[HOTSPOT_VARIABLES];

/* The owner sets the first two fields, and zeroes the rest. */
struct hotspot_tables {
	const struct process_memory *memory;
	uint64_t variables[HOTSPOT_VARIABLES];
	struct hashmap fields, types; /* the addresses of their entries, by a hash of the name */
};

/* Returns 0 or -ENOMEM. Deinit the tables in either case. */
int hotspot_tables_load(struct hotspot_tables *tables);
void hotspot_tables_deinit(struct hotspot_tables *tables);

/* These give 0 for what the JVM does not have. A field that is no number has size 8. */
uint64_t hotspot_type_size(const struct hotspot_tables *tables, const char *type);
struct hotspot_field hotspot_find_field(const struct hotspot_tables *tables, const char *name);

/* The value of a field in @object. For a static field, @object is 0. */
uint64_t hotspot_value(const struct hotspot_tables *tables, uint64_t object, const char *name);

/* Whether a boolean -XX option is on. */
bool hotspot_has_option(const struct hotspot_tables *tables, const char *name);
