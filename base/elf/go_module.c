// SPDX-License-Identifier: BSD-2-Clause
#include "base/elf/go_module.h"

#include <errno.h>

#include "base/cursor.h"
#include "base/util.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1
#define HEADER_SIZE   72

/* The linker may align what follows the header. */
#define MAX_HEADER_PADDING 64

/* Before Go 1.26 the moduledata is somewhere among the program's other variables. */
#define MAX_SEARCHED_SIZE (64 * MIB)

/* Checking a candidate for the moduledata costs a read. Real programs rarely have a false one. */
#define MAX_CANDIDATES 256

#define MAX_RELOCATIONS_SIZE (256 * MIB)
#define RELOCATIONS_PER_READ 1024

/*
 * Fields of the moduledata, as indexes of 64-bit words. A slice takes three words: an address, a
 * length and a capacity.
 */
enum {
	WORD_HEADER = 0,
	WORD_PARTS = 1,
	WORD_MIN_PC = 20,
	WORD_MAX_PC = 21,
	WORD_TEXT = 22,
	MODULE_WORDS = 44,
};

/* The indexes of the later fields. Go moves these without changing the magic number. */
static const struct layout {
	uint32_t magic;
	uint8_t types_start, types_end, read_only_data, function_data;
} layouts[] = {
	{ MAGIC_GO_1_18, 35, 36, 37, 38 },
	{ MAGIC_GO_1_20, 37, 38, 39, 40 },
	{ MAGIC_GO_1_20, 37, 39, 42, 43 }, /* since Go 1.27 */
};

struct variables {
	uint64_t address;
	uint64_t *words;
	size_t count;
};

static const uint64_t *part_slice(const uint64_t *words, size_t part)
{
	return words + WORD_PARTS + 3 * part;
}

static bool looks_like_module(const uint64_t *words)
{
	uint64_t header_size = part_slice(words, GO_NAMES)[0] - words[WORD_HEADER];

	if (header_size < HEADER_SIZE || header_size > HEADER_SIZE + MAX_HEADER_PADDING)
		return false;
	for (size_t part = 0; part < GO_PARTS; part++) {
		const uint64_t *slice = part_slice(words, part);

		if (!slice[1] || slice[1] != slice[2])
			return false;
	}
	return true;
}

/* The header and the moduledata both say where each part is, and must agree. */
static bool read_parts(struct cursor *header, const uint64_t *words, struct go_span *parts)
{
	for (size_t part = 0; part < GO_PARTS; part++) {
		const uint64_t *slice = part_slice(words, part);

		parts[part] = (struct go_span){ slice[0], slice[1] };
		if (words[WORD_HEADER] + cursor_u64(header) != slice[0])
			return false;
	}

	/* Versions of Go differ in whether this length counts bytes or entries. */
	parts[GO_UNITS].size = parts[GO_FILES].address - parts[GO_UNITS].address;

	for (size_t part = 0; part + 1 < GO_PARTS; part++)
		if (parts[part + 1].address < parts[part].address ||
		    parts[part + 1].address - parts[part].address < parts[part].size)
			return false;
	return true;
}

static bool fits(const struct elf_file *elf, const uint64_t *words, const struct layout *layout)
{
	uint64_t types = words[layout->types_start], types_end = words[layout->types_end];
	uint64_t data = words[layout->read_only_data], functions = words[layout->function_data];

	return types <= types_end && data <= functions && elf_file_segment_at(elf, types) &&
	       elf_file_segment_at(elf, types_end - 1) && elf_file_segment_at(elf, data) &&
	       elf_file_segment_at(elf, functions);
}

static uint64_t find_function_data(const struct elf_file *elf, const uint64_t *words,
				   uint32_t magic)
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (layouts[i].magic == magic && fits(elf, words, &layouts[i]))
			return words[layouts[i].function_data];
	return 0;
}

static bool read_module(const struct elf_file *elf, const uint64_t *words, struct go_module *module)
{
	uint8_t bytes[HEADER_SIZE];

	if (elf_file_read(elf, words[WORD_HEADER], bytes, sizeof(bytes)))
		return false;

	struct cursor header = cursor_over(bytes, sizeof(bytes));
	uint32_t magic = cursor_u32(&header);
	uint16_t padding = cursor_unsigned(&header, 2);
	uint8_t quantum = cursor_u8(&header);
	uint8_t pointer_size = cursor_u8(&header);

	if ((magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20) || padding || pointer_size != 8 ||
	    quantum != (elf->header.e_machine == EM_AARCH64 ? 4 : 1))
		return false;

	*module = (struct go_module){ .has_start_lines = magic == MAGIC_GO_1_20,
				      .quantum = quantum,
				      .function_count = cursor_u64(&header),
				      .text = words[WORD_TEXT],
				      .code_start = words[WORD_MIN_PC],
				      .code_end = words[WORD_MAX_PC],
				      .function_data = find_function_data(elf, words, magic) };
	cursor_skip(&header, 16); /* the number of files, and the start of the text or 0 */
	return read_parts(&header, words, module->parts);
}

static bool search(const struct elf_file *elf, const struct variables *variables,
		   struct go_module *module)
{
	size_t candidates = 0;

	for (size_t i = 0; i + MODULE_WORDS <= variables->count; i++) {
		if (!looks_like_module(variables->words + i))
			continue;
		if (read_module(elf, variables->words + i, module))
			return true;
		if (++candidates == MAX_CANDIDATES)
			break;
	}
	return false;
}

static void apply_relocations(struct cursor entries, uint32_t type, struct variables *variables)
{
	while (entries.left) {
		uint64_t offset = cursor_u64(&entries) - variables->address;
		uint64_t info = cursor_u64(&entries);
		uint64_t addend = cursor_u64(&entries);

		if (info == type && offset % 8 == 0 && offset / 8 < variables->count)
			variables->words[offset / 8] = addend;
	}
}

/* lld leaves the pointers of a position-independent file as zeros, for the loader to fill in. */
static bool relocate(const struct elf_file *elf, struct variables *variables)
{
	const struct elf_section *section = elf_file_section(elf, ".rela.dyn");
	bool is_arm = elf->header.e_machine == EM_AARCH64;
	uint8_t bytes[RELOCATIONS_PER_READ * sizeof(Elf64_Rela)];

	if (!section || section->header.sh_size > MAX_RELOCATIONS_SIZE)
		return false;
	for (uint64_t done = 0; done < section->header.sh_size; done += sizeof(bytes)) {
		size_t size = MIN(sizeof(bytes), section->header.sh_size - done);

		if (elf_file_read(elf, section->header.sh_addr + done, bytes, size))
			return false;
		apply_relocations(cursor_over(bytes, size),
				  is_arm ? R_AARCH64_RELATIVE : R_X86_64_RELATIVE, variables);
	}
	return true;
}

int go_module_find(const struct elf_file *elf, struct go_module *module)
{
	const struct elf_section *section =
		elf_file_section(elf, ".go.module") ?: elf_file_section(elf, ".noptrdata");

	if (!section || section->header.sh_size < MODULE_WORDS * sizeof(uint64_t))
		return -ENOENT;

	size_t size = MIN(section->header.sh_size, MAX_SEARCHED_SIZE);
	AUTO_FREE uint64_t *words = malloc(size);
	struct variables variables = { section->header.sh_addr, words, size / sizeof(*words) };

	if (!words)
		return -ENOMEM;
	if (elf_file_read(elf, variables.address, words, size))
		return -ENOENT;
	if (search(elf, &variables, module))
		return 0;
	return relocate(elf, &variables) && search(elf, &variables, module) ? 0 : -ENOENT;
}
