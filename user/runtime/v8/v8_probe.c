// SPDX-License-Identifier: BSD-2-Clause
/*
 * V8 exports some offsets for debuggers, but fewer than half of those that are needed here, and
 * under names that change. So the offsets are listed by version. A release line of Node.js keeps
 * one version of V8, and has the same offsets on x86-64 and arm64. The numbers of types depend on
 * how V8 was configured, so those are read from the exports.
 */
#include "user/runtime/v8/v8_probe.h"

#include "base/elf/elf_symbols.h"
#include "base/util.h"
#include "user/runtime/v8/v8_blob.h"

/* clang-format off */
static const struct v8_layout layouts[] = {
	{ 10, 2, /* Node.js 18 */
	  .isolate_builtins = 64, .page_heap = 16, .heap_collections = 616,
	  .function_shared = 24, .shared_scope = 16, .scope_locals = 32, .function_scope = 2,
	  .script_url = 104, .bytecode_positions = 32, .bytecode_data = 56, .bytecode_count = 198,
	  .code_data = 16, .code_size = 40, .deopt_literals = 2, .deopt_shared = 6,
	  .builtin_size = 28, .regexp_data = 24, .regexp_source = 24,
	  .wasm_tables = 24, .wasm_index = 48, .wasm_path = { 208, 24 } },
	{ 11, 3, /* 20 */
	  .isolate_builtins = 72, .page_heap = 16, .heap_collections = 576,
	  .function_shared = 24, .shared_scope = 16, .scope_locals = 32, .function_scope = 2,
	  .script_url = 112, .bytecode_positions = 32, .bytecode_data = 54, .bytecode_count = 198,
	  .code_data = 16, .code_stream = 32, .code_size = 56, .deopt_literals = 2, .deopt_shared = 6,
	  .builtin_size = 32, .regexp_data = 24, .regexp_source = 24,
	  .wasm_tables = 16, .wasm_index = 44, .wasm_call_size = 12, .wasm_path = { 208, 24 } },
	{ 12, 4, /* 22 */
	  .isolate_builtins = 80, .page_header = 8, .page_heap = 24, .heap_collections = 432,
	  .function_shared = 32, .shared_scope = 16, .scope_locals = 32, .function_scope = 2,
	  .script_url = 112, .bytecode_positions = 24, .bytecode_data = 64, .bytecode_count = 203,
	  .code_data = 8, .code_stream = 32, .code_size = 52, .deopt_literals = 2, .deopt_shared = 6,
	  .builtin_size = 12, .regexp_data = 24, .regexp_source = 24,
	  .wasm_tables = 16, .wasm_index = 44, .wasm_call_size = 13, .wasm_path = { 160, 32, 24 } },
	{ 13, 6, /* 24 */
	  .isolate_builtins = 88, .page_header = 8, .page_heap = 64, .heap_collections = 568,
	  .function_shared = 32, .shared_scope = 24, .scope_locals = 48, .function_scope = 4,
	  .script_url = 112, .bytecode_positions = 24, .bytecode_data = 64, .bytecode_count = 208,
	  .code_data = 8, .code_stream = 32, .code_size = 56, .deopt_literals = 3, .deopt_shared = 7,
	  .builtin_size = 12, .regexp_source = 16,
	  .wasm_tables = 24, .wasm_index = 56, .wasm_call_size = 13, .wasm_path = { 264 } },
	{ 14, 6, /* 26 */
	  .isolate_builtins = 88, .page_header = 8, .page_heap = 64, .heap_collections = 576,
	  .function_shared = 32, .shared_scope = 24, .scope_locals = 48, .function_scope = 4,
	  .script_url = 112, .bytecode_positions = 24, .bytecode_data = 64, .bytecode_count = 212,
	  .code_data = 8, .code_stream = 32, .code_size = 56, .deopt_literals = 3, .deopt_shared = 7,
	  .builtin_size = 12, .regexp_source = 16,
	  .wasm_tables = 24, .wasm_index = 56, .wasm_call_size = 13, .wasm_path = { 216 } },
};
/* clang-format on */

/* The first name that the file exports counts. */
static const char *const constants[V8_CONSTANTS][2] = {
	[TYPE_BYTECODE] = { "v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE" },
	[TYPE_BYTES] = { "v8dbg_type_ByteArray__BYTE_ARRAY_TYPE" },
	[TYPE_TRUSTED_BYTES] = { "v8dbg_type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE",
				 "v8dbg_type_ByteArray__BYTE_ARRAY_TYPE" },
	[TYPE_CODE] = { "v8dbg_type_Code__CODE_TYPE" },
	[TYPE_STREAM] = { "v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE",
			  "v8dbg_type_Code__CODE_TYPE" },
	[TYPE_SCOPE] = { "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE" },
	[TYPE_SCRIPT] = { "v8dbg_type_Script__SCRIPT_TYPE" },
	[TYPE_SHARED] = { "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE" },
	[TYPE_REGEXP] = { "v8dbg_type_IrRegExpData__IR_REG_EXP_DATA_TYPE",
			  "v8dbg_type_JSRegExp__JS_REG_EXP_TYPE" },
	[MARKER_STUB] = { "v8dbg_frametype_StubFrame" },
	[MARKER_WASM] = { "v8dbg_frametype_WasmFrame" },
	[MARKER_REGEXP] = { "v8dbg_frametype_IrregexpFrame" },
	[MARKER_TO_WASM] = { "v8dbg_frametype_JsToWasmFrame" },
	[MARKER_FROM_WASM] = { "v8dbg_frametype_WasmToJsFrame" },
	[STREAM_HEADER_SIZE] = { "v8dbg_class_InstructionStream__instruction_start__uintptr_t",
				 "v8dbg_class_Code__instruction_start__uintptr_t" },
};

#define TAGGED_SIZE "v8dbg_TaggedSize"
#define MAJOR	    "_ZN2v88internal7Version6major_E"
#define MINOR	    "_ZN2v88internal7Version6minor_E"

/* An exported int, or 0 if there is none of that name. */
static int32_t read_export(const struct elf_file *elf, const char *name)
{
	struct elf_symbol symbol = { .name = name };
	int32_t value;

	if (name)
		elf_symbols_find(elf, SHT_DYNSYM, &symbol, 1);
	return symbol.is_found && !elf_file_read(elf, symbol.address, &value, sizeof(value)) ?
		       value :
		       0;
}

bool v8_is_in_file(const struct elf_file *elf)
{
	return read_export(elf, TAGGED_SIZE);
}

const struct v8_layout *v8_find_layout(int32_t major, int32_t minor)
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (layouts[i].major == major && layouts[i].minor == minor)
			return &layouts[i];
	return NULL;
}

enum probe_verdict v8_probe(const struct elf_file *elf, uint64_t bias,
			    const struct process_memory *memory, struct runtime_facts *facts)
{
	const struct v8_layout *layout =
		v8_find_layout(read_export(elf, MAJOR), read_export(elf, MINOR));
	struct v8 *v8 = (struct v8 *)facts;

	if (!v8_is_in_file(elf))
		return PROBE_UNRELATED;
	if (!layout)
		return PROBE_OTHER_VERSION;
	if (read_export(elf, TAGGED_SIZE) != sizeof(uint64_t))
		return PROBE_OTHER_BUILD;
	v8->layout = *layout;
	for (size_t i = 0; i < V8_CONSTANTS; i++) {
		v8->constants[i] =
			read_export(elf, constants[i][0]) ?: read_export(elf, constants[i][1]);

		/* A V8 may be built without WebAssembly, and an old one has fewer markers. */
		if (!v8->constants[i] && (i < MARKER_WASM || i > MARKER_FROM_WASM))
			return PROBE_OTHER_BUILD;
	}
	return v8_find_blob(elf, bias, memory, v8);
}
