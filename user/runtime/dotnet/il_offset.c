// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/dotnet/il_offset.h"

#include "base/util.h"

/* The JIT's data begin with flags for what comes before the map. */
#define HAS_PATCHPOINTS 1
#define HAS_RICH_DATA	2

/* In place of the map's size: a profiler has changed the IL, and two sizes follow. */
#define HAS_TWO_MAPS UINT32_MAX

/* Offsets are stored plus this. The lesser values are an epilogue, a prologue, and no IL at all. */
#define FIRST_IL_OFFSET 3

#define MAX_ENTRIES 65536

#define DEBUG_INFO_SECTION 105

/* A stream of bits, of which the lowest of each byte come first. */
struct bits {
	const struct process_memory *memory;
	uint64_t start, used;
};

static uint32_t take_bits(struct bits *bits, uint32_t count)
{
	uint64_t skipped = bits->used % 8, width = MIN(count, 32);
	uint64_t value = process_memory_number(bits->memory, bits->start + bits->used / 8,
					       howmany(skipped + width, 8));

	bits->used += width;
	return value >> skipped & ((UINT64_C(1) << width) - 1);
}

/* Three bits in each nibble, highest first. The fourth says that more follow. */
static uint32_t take_number(struct bits *bits)
{
	uint32_t value = 0, nibble = 8;

	for (int i = 0; i < 11 && nibble & 8; i++) {
		nibble = take_bits(bits, 4);
		value = value << 3 | (nibble & 7);
	}
	return value;
}

/* From .NET 10 on, an entry has fields of fixed widths. */
static uint32_t search_map(const struct process_memory *memory, unsigned int version,
			   uint64_t address, uint32_t wanted)
{
	struct bits bits = { .memory = memory, .start = address };
	uint32_t size = take_number(&bits), found = 0;

	if (size == HAS_TWO_MAPS) {
		size = take_number(&bits);
		take_number(&bits);
	}
	take_number(&bits);
	bits.used = roundup(bits.used, 8);

	const bool is_packed = version >= 10;
	uint32_t count = size ? take_number(&bits) : 0;
	uint32_t step_width = is_packed ? take_number(&bits) + 1 : 0;
	uint32_t il_width = is_packed ? take_number(&bits) + 1 : 0;
	uint64_t offset = 0;

	bits.used = is_packed ? roundup(bits.used, 8) + 2 : bits.used;
	for (size_t i = 0; i < MIN(count, MAX_ENTRIES); i++) {
		offset += is_packed ? take_bits(&bits, step_width) : take_number(&bits);
		if (offset > wanted)
			break;

		uint32_t il = is_packed ? take_bits(&bits, il_width) : take_number(&bits);

		if (il >= FIRST_IL_OFFSET)
			found = il - FIRST_IL_OFFSET;

		/* The kind of this entry or, if they are packed, of the next. */
		is_packed ? take_bits(&bits, 2) : take_number(&bits);
	}
	return found;
}

uint32_t il_offset_in_jit_code(const struct process_memory *memory, unsigned int version,
			       uint64_t header, uint32_t offset)
{
	uint64_t at = process_memory_word(memory, header);

	if (!at)
		return 0;

	uint8_t flags = process_memory_number(memory, at++, 1);

	/* These have a number for each local variable, after a head that counts them. */
	if (flags & HAS_PATCHPOINTS) {
		uint64_t count = at + (version >= 10 ? 16 : 8);

		at = count + 24 + 4 * process_memory_number(memory, count, 4);
	}
	if (flags & HAS_RICH_DATA)
		at += 4 + process_memory_number(memory, at, 4);
	return search_map(memory, version, at, offset);
}

/* An image's numbers begin with a 1 bit for each further byte, and a 0 bit. */
static uint32_t take_unsigned(const struct process_memory *memory, uint64_t *at)
{
	uint64_t size = __builtin_ctz(~(uint32_t)process_memory_number(memory, *at, 1) | 16) + 1;
	uint64_t value = process_memory_number(memory, *at, size);

	*at += size;
	return value >> (size == 5 ? 8 : size);
}

/* A sparse array has a binary tree for each 16 elements. Returns the element's address, or 0. */
static uint64_t find_element(const struct process_memory *memory, uint64_t blocks, uint32_t index)
{
	uint32_t header = take_unsigned(memory, &blocks);
	size_t width = 1U << MIN(header & 3, 2);
	uint64_t at = blocks + process_memory_number(memory, blocks + index / 16 * width, width);

	if (index >= header >> 2)
		return 0;
	for (uint32_t bit = 8; bit; bit /= 2) {
		uint64_t node = at;
		uint32_t value = take_unsigned(memory, &at);

		/* A node has flags for its two children, and the distance to the second. */
		if (!(value & (index & bit ? 2 : 1)))
			return value == index % 16 << 2 ? at : 0;
		at = index & bit ? node + (value >> 2) : at;
	}
	return at;
}

uint32_t il_offset_in_image(const struct pe_image *image, unsigned int version, uint32_t function,
			    uint32_t offset)
{
	uint64_t array = pe_image_precompiled(image, DEBUG_INFO_SECTION);
	uint64_t element = array ? find_element(image->memory, array, function) : 0, map = element;

	if (!element)
		return 0;

	/* Methods with equal maps share one. */
	uint32_t back = take_unsigned(image->memory, &map);

	return search_map(image->memory, version, back ? element - back : map, offset);
}
