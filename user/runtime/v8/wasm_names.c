// SPDX-License-Identifier: BSD-2-Clause
/*
 * A module is a header and a list of sections, each with a byte for its kind and then its size.
 * Those of kind 0 begin with a name. The one called "name" is a list of the same form, in which
 * kind 0 has the module's name, and kind 1 has a count and then each function's index and name.
 */
#include "user/runtime/v8/wasm_names.h"

#include <inttypes.h>

#include "base/util.h"
#include "bpf/shared/hash.h"
#include "user/runtime/v8/v8_notes.h"

#define HEADER "\0asm\1\0\0\0"

#define CUSTOM_SECTION 0
#define MODULE_NAME    0
#define FUNCTION_NAMES 1

/* V8 takes no larger module, and no more functions. */
#define MAX_FILE_SIZE (1024 * MIB)
#define MAX_NAMES     1000000

/* A module has a dozen sections, and a few more for debuggers. */
#define MAX_SECTIONS 256

/* V8's backtraces give a module's file in this form. */
#define FILE_PREFIX "wasm://wasm/"

/* What is left of a part of the file. */
struct range {
	const struct process_memory *memory;
	uint64_t at, end;
};

static uint32_t read_number(struct range *range)
{
	uint8_t bytes[5];
	size_t size = MIN(sizeof(bytes), range->end - range->at);

	process_memory_read(range->memory, bytes, size, range->at);

	struct cursor cursor = cursor_over(bytes, size);
	uint32_t number = cursor_uleb(&cursor);

	range->at = cursor.failed ? range->end : range->at + size - cursor.left;
	return number;
}

/* Reads a size, and steps over so many bytes. */
static struct range read_part(struct range *range)
{
	uint64_t size = read_number(range), start = range->at;

	range->at += MIN(size, range->end - start);
	return (struct range){ range->memory, start, range->at };
}

static void read_text(struct range text, char *to, size_t size)
{
	process_memory_string(text.memory, to, MIN(size, text.end - text.at + 1), text.at);
}

/* The first section of that @kind, after its @name if it must have one; or an empty range. */
static struct range find_section(struct range list, uint32_t kind, const char *name)
{
	for (int i = 0; i < MAX_SECTIONS && list.at < list.end; i++) {
		bool is_kind = read_number(&list) == kind;
		struct range section = read_part(&list);
		char text[8];

		if (is_kind && name)
			read_text(read_part(&section), text, sizeof(text));
		if (is_kind && (!name || !strcmp(text, name)))
			return section;
	}
	return (struct range){ .memory = list.memory };
}

/* Returns where the function's name is, or 0. A large module has megabytes of them. */
static uint64_t find_name(struct range names, uint64_t salt, uint32_t index)
{
	struct hashmap *places = &v8_notes.wasm_names;
	uint64_t list = hash_word(salt, names.at) >> 1 & -(UINT64_C(1) << 33);
	uint64_t is_listed = list | UINT64_C(1) << 32;

	if (places->count > MAX_NAMES)
		hashmap_deinit(places);
	if (!hashmap_find(places, is_listed) && !hashmap_put(places, is_listed, 0)) {
		uint32_t count = read_number(&names);

		for (uint32_t i = 0; i < MIN(count, MAX_NAMES) && names.at < names.end; i++) {
			uint32_t function = read_number(&names);

			hashmap_put(places, list | function, names.at);
			read_part(&names);
		}
	}

	const struct hashmap_entry *place = hashmap_find(places, list | index);

	return place ? place->number : 0;
}

bool wasm_file_is_one(const struct wasm_file *file)
{
	char header[sizeof(HEADER) - 1];

	return file->size >= sizeof(header) && file->size <= MAX_FILE_SIZE &&
	       file->address + file->size > file->address &&
	       process_memory_read(file->memory, header, sizeof(header), file->address) &&
	       !memcmp(header, HEADER, sizeof(header));
}

void wasm_file_describe(const struct wasm_file *file, uint32_t index,
			struct language_frame *function)
{
	struct range sections = { file->memory, file->address + sizeof(HEADER) - 1,
				  file->address + file->size };
	struct range all = find_section(sections, CUSTOM_SECTION, "name");
	struct range module = find_section(all, MODULE_NAME, NULL);
	struct range names = find_section(all, FUNCTION_NAMES, NULL);
	uint64_t place = names.end ? find_name(names, file->salt, index) : 0;

	function->line = function->first_line = 0;
	read_text(read_part(&module), stpcpy(function->file, FILE_PREFIX),
		  sizeof(function->file) - strlen(FILE_PREFIX));
	names.at = place >= names.at && place < names.end ? place : names.end;
	read_text(read_part(&names), function->name, sizeof(function->name));
	if (!*function->name)
		snprintf(function->name, sizeof(function->name), "wasm-function[%" PRIu32 "]",
			 index);
}
