// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/dotnet/dotnet_objects.h"

#include "base/text.h"
#include "base/util.h"

#define CHUNK_TOKENS 18
#define TOKEN_BITS   12

/* In a MethodTable of .NET 8. Its optional words lie in two free places, and after its vtable. */
#define TYPE_OPTIONS	    8
#define TYPE_VIRTUALS	    12
#define TYPE_CANONICAL	    40
#define TYPE_OPTIONAL	    48
#define TYPE_SIZE	    64
#define TYPE_HAS_INTERFACES 0x02
#define TYPE_HAS_OWN_MODULE 0x10

#define LAYOUT_FLAGS	 20
#define LAYOUT_IS_MAPPED 1

/* In a ReadyToRunInfo, the one for the whole file. They differ if that has several assemblies. */
#define PRECOMPILED_WHOLE 40

/* No offset that is searched for is as large. */
#define MAX_OFFSET 1280

/* A method has a function for each of its handlers. */
#define MAX_HANDLERS 256
#define MAX_PROBES   64

/* The table from precompiled code to methods has its size in a bucket's place before the first. */
struct bucket {
	uint64_t keys[4], values[4];
};

/* In the highest bit of the first value: a key that belongs here is in a later bucket. */
#define BUCKET_HAS_OVERFLOWED (UINT64_C(1) << 63)

static uint64_t table_of(const struct process_memory *memory, uint64_t precompiled, uint32_t offset)
{
	return process_memory_word(
		memory, process_memory_word(memory, precompiled + PRECOMPILED_WHOLE) + offset);
}

static uint64_t look_up(const struct process_memory *memory, uint64_t table, uint64_t key)
{
	uint32_t size = process_memory_word(memory, table), seed = key >> 2;
	uint32_t step = size > 1 ? 1 + ((uint32_t)(key >> 5) + 1) % (size - 1) : 0;
	struct bucket bucket;

	for (int i = 0; step && i < MAX_PROBES; i++, seed += step) {
		process_memory_read(memory, &bucket, sizeof(bucket),
				    table + (1 + seed % size) * sizeof(bucket));
		for (size_t j = 0; j < ARRAY_SIZE(bucket.keys); j++)
			if (bucket.keys[j] == key)
				return bucket.values[j] << 1;
		if (!(bucket.values[0] & BUCKET_HAS_OVERFLOWED))
			break;
	}
	return 0;
}

uint64_t dotnet_method_of(struct dotnet_code *code, const struct process_memory *memory)
{
	if (code->header) {
		code->index = 0;
		code->start = dotnet_int(code, code->functions);
		return process_memory_word(memory, code->header + DOTNET_HEADER_METHOD);
	}

	uint64_t precompiled =
		process_memory_word(memory, code->section.module + code->clr.module_precompiled);
	uint64_t table = table_of(memory, precompiled, code->clr.precompiled_methods);

	for (int i = 0; i < MAX_HANDLERS; i++, code->index--) {
		code->start = dotnet_int(code, code->functions + code->index * FUNCTION_SIZE);

		uint64_t method = look_up(memory, table, code->section.start + code->start);

		if (method || !code->index)
			return method;
	}
	return 0;
}

static uint64_t module_of_old_type(const struct process_memory *memory, uint64_t type)
{
	uint64_t canonical = process_memory_word(memory, type + TYPE_CANONICAL);

	type = canonical & 3 ? canonical & ~UINT64_C(3) : type;

	uint64_t options = process_memory_number(memory, type + TYPE_OPTIONS, 2);
	uint64_t before = __builtin_popcountll(options & (TYPE_HAS_OWN_MODULE - 1));
	uint64_t vtable = howmany(process_memory_number(memory, type + TYPE_VIRTUALS, 2), 8);
	uint64_t offset = TYPE_SIZE + 8 * (vtable + before - 2);

	if (before < 2)
		offset = TYPE_OPTIONAL + 8 * (before && !(options & TYPE_HAS_INTERFACES));
	return process_memory_word(
		memory, type + (options & TYPE_HAS_OWN_MODULE ? offset : DOTNET_TYPE_MODULE));
}

uint64_t dotnet_module_of(const struct dotnet *clr, const struct process_memory *memory,
			  uint64_t method, uint32_t *row)
{
	const uint32_t mask = (1U << TOKEN_BITS) - 1;
	struct dotnet_method head;

	process_memory_read(memory, &head, sizeof(head), method);

	uint64_t chunk = dotnet_chunk(method, head), type = process_memory_word(memory, chunk);

	*row = (process_memory_number(memory, chunk + CHUNK_TOKENS, 2) & mask) << TOKEN_BITS |
	       (head.token & mask);
	return clr->version == 8 ? module_of_old_type(memory, type) :
				   process_memory_word(memory, type + DOTNET_TYPE_MODULE);
}

bool dotnet_image_of(const struct dotnet *clr, const struct process_memory *memory, uint64_t module,
		     struct pe_image *image)
{
	uint64_t layout =
		process_memory_word(memory, dotnet_image(clr, memory, module) + clr->image_layout);

	*image =
		(struct pe_image){ memory, process_memory_word(memory, layout + DOTNET_LAYOUT_BASE),
				   process_memory_number(memory, layout + LAYOUT_FLAGS, 4) &
					   LAYOUT_IS_MAPPED };
	return process_memory_number(memory, image->base, 2) == ('Z' << 8 | 'M');
}

/* A PEImage begins with its path, which is in UTF-16 or in UTF-8. */
void dotnet_path_of(const struct dotnet *clr, const struct process_memory *memory, uint64_t module,
		    char path[PATH_MAX])
{
	struct {
		uint32_t size, room, flags;
		uint64_t data;
	} string;
	uint16_t units[PATH_MAX / MAX_CHARACTER_SIZE] = {};

	process_memory_read(memory, &string, sizeof(string), dotnet_image(clr, memory, module));
	if (!(string.flags & 4)) {
		process_memory_string(memory, path, PATH_MAX, string.data);
		return;
	}
	process_memory_read(memory, units, MIN(string.size, sizeof(units) - sizeof(*units)),
			    string.data);
	for (const uint16_t *unit = units; *unit; unit++) {
		uint32_t joined = text_join_surrogates(unit[0], unit[1]);

		path += text_encode(joined ?: *unit, path);
		unit += joined != 0;
	}
	*path = '\0';
}

/* An image has two layouts. The second is the one in use, and can equal the first. */
static bool find_image(struct dotnet *clr, const struct process_memory *memory, uint64_t module)
{
	struct pe_image image;

	for (clr->module_assembly = 0; clr->module_assembly < MAX_OFFSET;
	     clr->module_assembly += 8) {
		if (!process_memory_has(memory, dotnet_image(clr, memory, module)))
			continue;
		for (clr->image_layout = 256; clr->image_layout; clr->image_layout -= 8)
			if (dotnet_image_of(clr, memory, module, &image) &&
			    pe_image_metadata(&image))
				return true;
	}
	return false;
}

/* Whether @table has a key that it also finds, and that is where a precompiled function starts. */
static bool is_table_of_methods(const struct dotnet *clr, const struct process_memory *memory,
				uint64_t table)
{
	struct dotnet_code code = { *clr, .reader = runtime_reader(memory) };
	uint64_t size = process_memory_word(memory, table), key = 0;

	for (uint64_t i = 1; !key && size <= UINT32_MAX && i <= MIN(size, MAX_PROBES); i++)
		key = process_memory_word(memory, table + i * sizeof(struct bucket));
	return key && look_up(memory, table, key) && dotnet_find_code(&code, key) && !code.header &&
	       key == code.section.start + code.start;
}

bool dotnet_find_offsets(struct dotnet *clr, const struct process_memory *memory, uint64_t module)
{
	bool is_precompiled = false;

	if (!find_image(clr, memory, module))
		return false;

	/*
	 * A ReadyToRunInfo begins with its module, and the one for the whole file refers to itself.
	 */
	for (uint16_t offset = 0; offset < MAX_OFFSET; offset += 8) {
		uint64_t precompiled = process_memory_word(memory, module + offset);
		uint64_t whole = process_memory_word(memory, precompiled + PRECOMPILED_WHOLE);

		if (process_memory_word(memory, precompiled) != module || !whole ||
		    process_memory_word(memory, whole + PRECOMPILED_WHOLE) != whole)
			continue;
		is_precompiled = true;
		clr->module_precompiled = offset;
		for (clr->precompiled_methods = 0; clr->precompiled_methods < MAX_OFFSET;
		     clr->precompiled_methods += 8)
			if (is_table_of_methods(
				    clr, memory,
				    table_of(memory, precompiled, clr->precompiled_methods)))
				return true;
	}
	return !is_precompiled;
}
