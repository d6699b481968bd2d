// SPDX-License-Identifier: BSD-2-Clause
/*
 * No export leads to these tables, and a stripped file has no symbols for them. So each one is
 * recognised by its content.
 *
 * When V8 starts, it stores the addresses of the blob's code and data in variables. Those are found
 * by trying each pointer in .bss. The linker puts the other two tables within a few megabytes of
 * the blob's data, unless they need relocating, and then they are in a writable segment.
 */
#include "user/runtime/v8/v8_blob.h"

#include "base/util.h"

/* Each version has about 2,000. */
#define MIN_BUILTINS 1000
#define MAX_BUILTINS 8192

/* The blob's data begins with three hashes. */
#define BLOB_HEADER_SIZE 24

/* Each builtin is followed by 1 to 64 of these. */
#define PADDING	    0xcc
#define MAX_PADDING 64

#define FIRST_BUILTIN "DeoptimizationEntry_Eager"

/* The sizes of the first bytecodes, with plain operands and with wide ones. */
#define PLAIN_SIZES "\1\1\1\1\1\2\3\4\5\5\6\2"
#define WIDE_SIZES  "\1\1\1\1\1\3\5\7"

#define BLOCK_SIZE (64 * KIB)
#define MAX_SEARCH (16 * MIB)

/* Blocks overlap by this much, so that what is looked for lies within one of them. */
#define MAX_PATTERN 512

struct search {
	const struct elf_file *elf;
	uint64_t bias;
	const struct process_memory *memory;
	struct v8 *v8;
	bool is_started; /* the blob's data has been found */
};

/* Looks at the @size bytes that lie at @address. Returns true if it has found what it looks for. */
typedef bool search_fn(struct search *search, const uint8_t *bytes, size_t size, uint64_t address);

static const GElf_Phdr *segment_at(const struct search *search, uint64_t address)
{
	return elf_file_segment_at(search->elf, address - search->bias);
}

/* Constants come from the file, since reading them in the process would add to its memory. */
static bool read_constant(const struct search *search, void *to, size_t size, uint64_t address)
{
	return !elf_file_read(search->elf, address - search->bias, to, size);
}

/* Searches from @start to @end, in blocks that lie ever further from @middle. */
static bool search_range(struct search *search, uint64_t start, uint64_t middle, uint64_t end,
			 bool is_writable, search_fn *look)
{
	static uint8_t block[BLOCK_SIZE + MAX_PATTERN] __attribute__((aligned(8)));

	for (uint64_t step = 0; step < MAX_SEARCH / BLOCK_SIZE; step++) {
		uint64_t distance = (step + 1) / 2 * BLOCK_SIZE;
		uint64_t from = (step % 2 ? middle - distance : middle + distance) & -BLOCK_SIZE;
		uint64_t to = MIN(from + sizeof(block), end);

		from = roundup(MAX(from, start), sizeof(uint64_t));
		if (from < to &&
		    (is_writable ? process_memory_read(search->memory, block, to - from, from) :
				   read_constant(search, block, to - from, from)) &&
		    look(search, block, to - from, from))
			return true;
	}
	return false;
}

static bool search_writable(struct search *search, bool only_bss, search_fn *look)
{
	vector_for_each(segment, &search->elf->segments) {
		uint64_t start = search->bias + segment->p_vaddr, bss = start + segment->p_filesz;

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
		    search_range(search, only_bss ? bss : start, bss,
				 only_bss ? start + segment->p_memsz : bss, true, look))
			return true;
	}
	return false;
}

static bool search_constants(struct search *search, search_fn *look)
{
	const GElf_Phdr *segment = segment_at(search, search->v8->builtin_table);
	uint64_t start = search->bias + segment->p_vaddr;

	return search_range(search, start, search->v8->builtin_table, start + segment->p_filesz,
			    false, look);
}

static struct v8_builtin_place read_place(const struct search *search, uint64_t table, size_t index)
{
	struct v8_builtin_place place = {};

	read_constant(search, &place, sizeof(place),
		      table + index * search->v8->layout.builtin_size);
	return place;
}

/* The table ends where an entry no longer follows on from the last. */
static bool try_data(struct search *search, uint64_t data)
{
	uint64_t table = data + BLOB_HEADER_SIZE, count = 0, end = 0;

	for (; count < MAX_BUILTINS; count++) {
		struct v8_builtin_place place = read_place(search, table, count);

		if (!place.size || (count ? place.offset - end - 1 >= MAX_PADDING : place.offset))
			break;
		end = (uint64_t)place.offset + place.size;
	}
	if (count < MIN_BUILTINS)
		return false;
	search->v8->builtin_table = table;
	search->v8->builtin_count = count;
	search->v8->builtins_size = end;
	return true;
}

static bool try_code(struct search *search, uint64_t code)
{
	const GElf_Phdr *segment = segment_at(search, code);

	for (size_t i = 0; i < search->v8->builtin_count; i += search->v8->builtin_count / 16) {
		struct v8_builtin_place place = read_place(search, search->v8->builtin_table, i);
		uint8_t byte;

		if (!read_constant(search, &byte, 1, code + place.offset + place.size) ||
		    byte != PADDING)
			return false;
	}
	search->v8->builtins = code;
	search->v8->text = search->bias + segment->p_vaddr;
	search->v8->text_size = segment->p_filesz;
	return true;
}

static bool look_for_blob(struct search *search, const uint8_t *bytes, size_t size,
			  uint64_t address)
{
	const uint64_t *words = (const uint64_t *)bytes;

	(void)address;
	for (size_t i = 0; i < size / sizeof(*words); i++) {
		bool is_aligned = words[i] && !(words[i] % (search->is_started ? 32 : 8));
		const GElf_Phdr *segment = is_aligned ? segment_at(search, words[i]) : NULL;

		if (segment && !(segment->p_flags & PF_W) &&
		    (search->is_started ? try_code(search, words[i]) : try_data(search, words[i])))
			return true;
	}
	return false;
}

static bool look_for_names(struct search *search, const uint8_t *bytes, size_t size,
			   uint64_t address)
{
	for (size_t at = 0; at + 2 * sizeof(struct v8_builtin_name) <= size; at += 8) {
		const struct v8_builtin_name *names = (const void *)(bytes + at);
		char text[sizeof(FIRST_BUILTIN)];

		/* The first two are written in assembly, which is not the kind 0. */
		if (names[0].kind && names[0].kind < 16 && names[1].kind == names[0].kind &&
		    segment_at(search, names[0].text) &&
		    read_constant(search, text, sizeof(text), names[0].text) &&
		    !memcmp(text, FIRST_BUILTIN, sizeof(text))) {
			search->v8->builtin_names = address + at;
			return true;
		}
	}
	return false;
}

static bool look_for_sizes(struct search *search, const uint8_t *bytes, size_t size,
			   uint64_t address)
{
	const uint8_t *found = memmem(bytes, size, PLAIN_SIZES, strlen(PLAIN_SIZES));
	size_t wide = found ? (size_t)(found - bytes) + search->v8->layout.bytecode_count : size;

	if (wide + strlen(WIDE_SIZES) > size ||
	    memcmp(bytes + wide, WIDE_SIZES, strlen(WIDE_SIZES)) != 0)
		return false;
	search->v8->bytecode_sizes = address + (found - bytes);
	return true;
}

/* The handlers are the last kind of builtin. */
static bool find_handlers(const struct search *search)
{
	static struct v8_builtin_name names[MAX_BUILTINS];
	struct v8 *v8 = search->v8;
	size_t first = v8->builtin_count - 1;

	if (!process_memory_read(search->memory, names, v8->builtin_count * sizeof(*names),
				 v8->builtin_names))
		return false;
	while (first && names[first - 1].kind == names[first].kind)
		first--;
	v8->first_handler = read_place(search, v8->builtin_table, first).offset;
	return true;
}

enum probe_verdict v8_find_blob(const struct elf_file *elf, uint64_t bias,
				const struct process_memory *memory, struct v8 *v8)
{
	struct search search = { elf, bias, memory, .v8 = v8 };

	search.is_started = search_writable(&search, true, look_for_blob);
	if (!search.is_started || !search_writable(&search, true, look_for_blob))
		return PROBE_STARTING;
	if ((search_writable(&search, false, look_for_names) ||
	     search_constants(&search, look_for_names)) &&
	    search_constants(&search, look_for_sizes) && find_handlers(&search))
		return PROBE_READABLE;
	return PROBE_OTHER_BUILD;
}
