// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/cpython/cpython_file.h"

#include "base/elf/elf_symbols.h"
#include "base/hashmap.h"
#include "base/text.h"
#include "base/util.h"
#include "user/runtime/cpython/cpython_layout.h"
#include "user/unwind/arch.h"

/* The loop takes some 100 KB. */
#define MAX_LOOP_SIZE (2 * MIB)

/* Its cold part is jumped to from hundreds of places. Bytes that only look like jumps scatter. */
#define MIN_COLD_JUMPS 8

enum symbol {
	LOOP,
	RUNTIME,
	CODE_TYPE,
	STRING_TYPE,
	BYTES_TYPE,
	NEEDED,
	SINCE_3_11 = NEEDED,
	SINCE_3_10,
	SINCE_3_9,
	TRACES_REFERENCES, /* which makes every object's header longer, until 3.13 */
	SYMBOLS,
};

/* All are exported, so stripping leaves them. */
static const char *const symbol_names[SYMBOLS] = {
	[LOOP] = "_PyEval_EvalFrameDefault",
	[RUNTIME] = "_PyRuntime",
	[CODE_TYPE] = "PyCode_Type",
	[STRING_TYPE] = "PyUnicode_Type",
	[BYTES_TYPE] = "PyBytes_Type",
	[SINCE_3_11] = "Py_Version",
	[SINCE_3_10] = "PyIter_Send",
	[SINCE_3_9] = "PyCMethod_New",
	[TRACES_REFERENCES] = "_Py_ForgetReference",
};

static void find_symbols(const struct elf_file *elf, struct elf_symbol symbols[SYMBOLS])
{
	for (int i = 0; i < SYMBOLS; i++)
		symbols[i] = (struct elf_symbol){ .name = symbol_names[i] };
	if (elf_may_export(elf, symbol_names[LOOP]))
		elf_symbols_find(elf, SHT_DYNSYM, symbols, SYMBOLS);

	/* A program that has CPython linked in need not export it. */
	if (!symbols[LOOP].is_found && elf_file_section(elf, ".PyRuntime"))
		elf_symbols_find(elf, SHT_SYMTAB, symbols, SYMBOLS);
}

/* 0 if it is not known, or not Python 3. */
static uint32_t minor_version(const struct elf_file *elf, const struct elf_symbol *symbols)
{
	uint32_t version = 0;

	if (!symbols[SINCE_3_11].is_found)
		return symbols[SINCE_3_10].is_found ? 10 : symbols[SINCE_3_9].is_found ? 9 : 0;
	elf_file_read(elf, symbols[SINCE_3_11].address, &version, sizeof(version));
	return version >> 24 == 3 ? version >> 16 & 0xff : 0;
}

static bool find_layout(const struct elf_file *elf, const struct elf_symbol *symbols,
			uint32_t minor, struct cpython_layout *layout)
{
	uint64_t offsets[CPYTHON_DEBUG_WORDS];

	for (int i = 0; i < NEEDED; i++)
		if (!symbols[i].is_found)
			return false;
	if (elf->header.e_machine != arch_elf_machine ||
	    elf->header.e_ident[EI_CLASS] != ELFCLASS64)
		return false;
	if (cpython_fixed_layout(minor, layout))
		return !symbols[TRACES_REFERENCES].is_found;
	return !elf_file_read(elf, symbols[RUNTIME].address, offsets, sizeof(offsets)) &&
	       cpython_described_layout(minor, offsets, layout);
}

/* Where the instruction at @code would jump, from its start, or 0 if it is no far jump. */
static int64_t jump_distance(const struct elf_file *elf, const uint8_t *code, size_t offset)
{
	uint32_t word;

	if (elf->header.e_machine == EM_AARCH64) {
		memcpy(&word, code, sizeof(word));
		return offset % 4 || word >> 26 != 5 ? 0 : 4 * sign_extend(word, 26);
	}
	memcpy(&word, code + 1, sizeof(word));

	/* jmp, or the second byte of a conditional one. */
	if (code[0] == 0xe9 || (offset && code[-1] == 0x0f && code[0] >> 4 == 8))
		return 5 + (int64_t)(int32_t)word;
	return 0;
}

/* The function that @loop jumps into most often, or 0. A stripped file has no name for it. */
static uint64_t find_cold_part(const struct elf_file *elf, struct unwind_data *functions,
			       const struct elf_symbol *loop)
{
	AUTO_FREE uint8_t *code = malloc(loop->size);
	CLEANUP(hashmap_deinit) struct hashmap jumps = {};
	uint64_t best = 0, most = MIN_COLD_JUMPS - 1;

	if (!code || elf_file_read(elf, loop->address, code, loop->size))
		return 0;
	for (size_t offset = 0; offset + 5 <= loop->size; offset++) {
		uint64_t target = offset + jump_distance(elf, code + offset, offset);

		if (target < loop->size || !elf_file_segment_at(elf, loop->address + target))
			continue;

		uint64_t start = unwind_data_function(functions, loop->address + target);
		const struct hashmap_entry *before = hashmap_find(&jumps, start);
		uint64_t count = before ? before->number + 1 : 1;

		/* A jump to a function's start is a tail call. */
		if (start == loop->address + target || hashmap_put(&jumps, start, count) ||
		    count <= most)
			continue;
		best = start;
		most = count;
	}
	return best;
}

static struct file_range range_in_file(const struct elf_file *elf, uint64_t address, uint64_t size)
{
	const GElf_Phdr *segment = size ? elf_file_segment_at(elf, address) : NULL;

	return segment ?
		       (struct file_range){ address - segment->p_vaddr + segment->p_offset, size } :
		       (struct file_range){};
}

static bool find_loop(const struct elf_file *elf, struct unwind_data *functions,
		      const struct elf_symbol *loop, struct cpython_file *file)
{
	file->loop[0] = range_in_file(elf, loop->address, loop->size);
	if (!file->loop[0].size || loop->size > MAX_LOOP_SIZE)
		return false;

	uint64_t cold = find_cold_part(elf, functions, loop);

	if (cold)
		file->loop[1] =
			range_in_file(elf, cold,
				      bisect(i, MAX_LOOP_SIZE,
					     unwind_data_function(functions, cold + i) != cold));
	return true;
}

void cpython_file_inspect(const struct elf_file *elf, struct unwind_data *functions,
			  struct cpython_file *file)
{
	struct elf_symbol symbols[SYMBOLS];

	find_symbols(elf, symbols);
	if (!symbols[LOOP].is_found)
		return;

	file->build.minor = minor_version(elf, symbols);
	file->verdict = PROBE_OTHER_VERSION;
	if (file->build.minor < CPYTHON_OLDEST || file->build.minor > CPYTHON_NEWEST)
		return;

	file->verdict = PROBE_OTHER_BUILD;
	if (!find_layout(elf, symbols, file->build.minor, &file->build.layout) ||
	    !find_loop(elf, functions, &symbols[LOOP], file))
		return;

	uint64_t loop = symbols[LOOP].address;

	file->verdict = PROBE_READABLE;
	file->build.runtime = (int64_t)(symbols[RUNTIME].address - loop);
	file->build.code_type = (int64_t)(symbols[CODE_TYPE].address - loop);
	file->build.string_type = (int64_t)(symbols[STRING_TYPE].address - loop);
	file->build.bytes_type = (int64_t)(symbols[BYTES_TYPE].address - loop);
}

/* The function's parameters, which end its symbol, differ between versions. */
struct file_range cpython_find_greenlet_entry(const struct elf_file *elf)
{
	static const char prefix[] = "_ZN8greenlet12UserGreenlet15inner_bootstrap";
	const uint32_t tables[] = { SHT_DYNSYM, SHT_SYMTAB };
	struct elf_symbol module = { .name = "PyInit__greenlet" };
	struct elf_symbols symbols;
	GElf_Sym symbol;

	elf_symbols_find(elf, SHT_DYNSYM, &module, 1);
	for (size_t i = 0; module.is_found && i < ARRAY_SIZE(tables); i++) {
		elf_symbols_start(&symbols, elf, tables[i]);
		while (elf_symbols_next(&symbols, &symbol)) {
			const char *name = elf_symbols_name(&symbols, &symbol);

			if (starts_with(name, prefix) && !strstr(name, ".cold") && symbol.st_size)
				return range_in_file(elf, symbol.st_value, symbol.st_size);
		}
	}
	return (struct file_range){};
}
