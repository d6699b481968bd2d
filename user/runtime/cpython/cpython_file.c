// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/cpython/cpython_file.h"

#include "base/elf/elf_symbols.h"
#include "base/text.h"
#include "base/util.h"
#include "user/runtime/cpython/cpython_layout.h"
#include "user/runtime/machine_code.h"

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
	if (!machine_code_is_ours(elf))
		return false;
	if (cpython_fixed_layout(minor, layout))
		return !symbols[TRACES_REFERENCES].is_found;
	return !elf_file_read(elf, symbols[RUNTIME].address, offsets, sizeof(offsets)) &&
	       cpython_described_layout(minor, offsets, layout);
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
	    !machine_code_loop(elf, functions, &symbols[LOOP], file->loop))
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
				return machine_code_range(elf, symbol.st_value, symbol.st_size);
		}
	}
	return (struct file_range){};
}
