/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Finds the .NET code at an address.
 *
 * The runtime's range map leads to a section. In a heap of the JIT, a nibble map says where each
 * method starts, and a header lists its functions: the main one, and one for each handler of
 * exceptions. A precompiled (ReadyToRun) image is a PE file with one list for all of its methods.
 * Both lists are in the format of Windows, also on Linux.
 */
#pragma once

#include "bpf/runtime/dotnet/dotnet.h"
#include "bpf/shared/abi.h"
#include "bpf/shared/hash.h"

#define RANGE_MAP_LEVELS 5
#define RANGE_MAP_SHIFT	 17
#define MAX_FRAGMENTS	 40 /* in 128 KiB; stubs come in sections of a few pages */

/* Each nibble stands for 32 bytes, and so each word of the map for 256. */
#define NIBBLE_BYTES	 32
#define MAX_NIBBLE_WORDS 512

#define HEAP_BASE 32 /* followed by the nibble map */

/* A header's address up to this is that of no header, and marks a stub. */
#define LAST_STUB_KIND 15

#define PE_EXCEPTION_DIRECTORY 3
#define MAX_FUNCTION_BITS      22

/* The start, the end and the unwind data, each from the section's start. arm64 has no end. */
#define FUNCTION_SIZE (ABI_FRAME_RECORD_IS_TOP ? UINT64_C(12) : UINT64_C(8))

/* A search. Its owner sets the first three fields. */
struct dotnet_code {
	struct dotnet clr;
	uint64_t reader; /* from runtime_reader() */

	/* BPF cannot read a page that the process has yet to touch, as most unwind data are. */
	bool has_faulted;

	struct dotnet_section section;
	uint64_t header; /* 0 in a precompiled image */
	uint64_t functions;
	uint32_t index, start, end, unwind; /* of the function at the address */
};

static __always_inline void dotnet_read(struct dotnet_code *code, void *to, uint64_t size,
					uint64_t address)
{
	code->has_faulted |= !runtime_read(runtime_memory(code->reader), to, size, address);
}

static __always_inline uint64_t dotnet_word(struct dotnet_code *code, uint64_t address)
{
	uint64_t value;

	dotnet_read(code, &value, sizeof(value), address);
	return value;
}

static __always_inline uint32_t dotnet_int(struct dotnet_code *code, uint64_t address)
{
	uint32_t value;

	dotnet_read(code, &value, sizeof(value), address);
	return value;
}

/* Returns the address of the section, or 0. The lowest bit of each pointer is a flag. */
RUNTIME_FUNCTION uint64_t dotnet_find_section(struct dotnet_code *code, uint64_t address)
{
	if (!code)
		return 0;

	uint64_t table = code->clr.range_map;
	struct {
		uint64_t next, start, end, section;
	} fragment;

	for (int level = RANGE_MAP_LEVELS; table && level--;) {
		uint64_t index = address >> (RANGE_MAP_SHIFT + 8 * level) & 0xff;

		table = dotnet_word(code, table + index * sizeof(table)) & ~UINT64_C(1);
	}
	for (int i = 0; table && i < MAX_FRAGMENTS; i++) {
		dotnet_read(code, &fragment, sizeof(fragment), table);
		if (address >= fragment.start && address < fragment.end)
			return fragment.section;
		table = fragment.next & ~UINT64_C(1);
	}
	return 0;
}

/* The last start that @word has up to @offset into its 256 bytes, plus 1; or 0. */
static inline uint32_t dotnet_last_start(uint32_t word, uint32_t offset)
{
	uint32_t last = 0;

	for (uint32_t i = 0; i < 8; i++) {
		uint32_t nibble = word >> (28 - 4 * i) & 15,
			 start = i * NIBBLE_BYTES + 4 * nibble - 4;

		if (nibble && start <= offset)
			last = start + 1;
	}
	return last;
}

/* Returns where the last method up to @address starts, or 0. */
RUNTIME_FUNCTION uint64_t dotnet_find_start(struct dotnet_code *code, uint64_t address)
{
	if (!code)
		return 0;

	uint64_t heap = code->section.heap;
	uint64_t base = dotnet_word(code, heap + HEAP_BASE);
	uint64_t map = dotnet_word(code, heap + HEAP_BASE + 8), index = (address - base) / 256;
	uint32_t word = dotnet_int(code, map + index * sizeof(word));
	uint32_t start = (word & 15) > 8 ? 0 : dotnet_last_start(word, (address - base) % 256);

	if (!start && (word & 15) <= 8) {
		word = 0;
		for (int i = 0; i < MAX_NIBBLE_WORDS && index && !word; i++)
			word = dotnet_int(code, map + --index * sizeof(word));
		start = dotnet_last_start(word, 255);
	}

	/* From .NET 10 on, a word that one method covers has that method's start. */
	if ((word & 15) > 8)
		return base + (word & ~15U) + UINT64_C(4) * ((word & 15) - 9);
	return start ? base + index * 256 + start - 1 : 0;
}

/* Returns how many of the @count ->functions start at or before @offset. */
RUNTIME_FUNCTION uint32_t dotnet_count_starts(struct dotnet_code *code, uint32_t count,
					      uint32_t offset)
{
	uint32_t found = 0;

	if (!code)
		return 0;
	for (uint32_t step = 1U << MAX_FUNCTION_BITS; step; step /= 2) {
		uint64_t last = found + step - 1;

		/* As a product, since a branch would double the verifier's work. */
		if (last < count)
			found += step *
				 (uint32_t)(((uint64_t)dotnet_int(
						     code, code->functions + last * FUNCTION_SIZE) -
					     offset - 1) >>
					    63);
	}
	return found;
}

/* Sets ->header and ->functions, and returns the number of those. */
static inline uint32_t dotnet_list_functions(struct dotnet_code *code, uint64_t address)
{
	const uint64_t base = code->section.start;

	code->header = 0;
	if (code->section.flags & DOTNET_IS_HEAP) {
		uint64_t start = dotnet_find_start(code, address);

		code->header = start ? dotnet_word(code, start - sizeof(start)) : 0;
		code->functions = code->header + DOTNET_HEADER_FUNCTIONS;
		return code->header > LAST_STUB_KIND ?
			       dotnet_int(code, code->header + DOTNET_HEADER_COUNT) :
			       0;
	}
	if (!code->section.module)
		return 0;

	uint64_t directory = dotnet_word(code, base + dotnet_int(code, base + PE_HEADER_OFFSET) +
						       PE_DIRECTORIES_64 +
						       PE_EXCEPTION_DIRECTORY * sizeof(directory));

	code->functions = base + (uint32_t)directory;
	return (directory >> 32) / FUNCTION_SIZE;
}

/* Returns false if @address is in no method. */
static inline bool dotnet_find_code(struct dotnet_code *code, uint64_t address)
{
	uint64_t section = dotnet_find_section(code, address);

	if (!section)
		return false;
	dotnet_read(code, &code->section, sizeof(code->section), section);

	uint32_t offset = address - code->section.start;
	uint32_t count = dotnet_list_functions(code, address);

	count = dotnet_count_starts(code, count, offset);
	if (!count)
		return false;
	code->index = count - 1;

	uint64_t function = code->functions + code->index * FUNCTION_SIZE;

	code->start = dotnet_int(code, function);
	code->unwind = dotnet_int(code, function + FUNCTION_SIZE - 4);
	if (ABI_FRAME_RECORD_IS_TOP)
		code->end = dotnet_int(code, function + 4);
	else
		code->end = code->start +
			    4 * (dotnet_int(code, code->section.start + code->unwind) & 0x3ffff);
	return offset < code->end;
}

/* A dynamic method's name is all that is new when its code and its MethodDesc are used again. */
#define STAMPED_NAME_WORDS 4

static inline uint64_t dotnet_hash_name(struct dotnet_code *code, uint64_t name)
{
	const uint64_t each_byte = UINT64_C(0x0101010101010101);
	uint64_t hash = 0, zeros = 0;

	for (uint64_t i = 0; i < STAMPED_NAME_WORDS && !zeros; i++) {
		uint64_t word = dotnet_word(code, name + i * sizeof(word));

		zeros = (word - each_byte) & ~word & each_byte * 0x80;
		hash = hash_word(hash, word & ((zeros & -zeros) - 1));
	}
	return hash;
}

/* The frame's position. A compiler puts a hash of the assembly where the PE format has a date. */
static inline uint32_t dotnet_stamp(struct dotnet_code *code)
{
	uint64_t address =
		code->header ? dotnet_word(code, code->header + DOTNET_HEADER_METHOD) : 0;
	uint64_t module = code->section.module, name = dotnet_dynamic_name(&code->clr, address),
		 hash;
	struct dotnet_method method = {};

	if (address)
		dotnet_read(code, &method, sizeof(method), address);
	if (dotnet_is_dynamic(method) &&
	    dotnet_word(code, name - sizeof(name)) & DOTNET_IS_PROGRAMS) {
		hash = dotnet_hash_name(code, dotnet_word(code, name));
	} else if (code->section.flags & DOTNET_IS_COLLECTIBLE) {
		if (address)
			module =
				dotnet_word(code, dotnet_word(code, dotnet_chunk(address, method)) +
							  DOTNET_TYPE_MODULE);

		uint64_t layout = dotnet_word(
			code, dotnet_image(&code->clr, runtime_memory(code->reader), module) +
				      code->clr.image_layout);
		uint64_t base = dotnet_word(code, layout + DOTNET_LAYOUT_BASE);

		hash = dotnet_int(code,
				  base + dotnet_int(code, base + PE_HEADER_OFFSET) + PE_TIMESTAMP);
		hash = hash_word(hash, method.token & 0xfff);
	} else {
		return 0;
	}
	return hash_word(hash, address) >> 32 | 2;
}
