// SPDX-License-Identifier: BSD-2-Clause
/*
 * A NativeModule owns a WasmCode for each piece of its machine code, also for one that a higher
 * tier has replaced. New ones are in a std::vector, and V8 moves them to a std::map by address when
 * it has to look one up. Where those two are in the NativeModule depends on the C and C++
 * libraries, so each field is tried as both. A WasmCode is known by its first word, which is its
 * module.
 *
 * V8 puts each module's code at a random address, and does not reuse freed code. So a frame needs
 * no stamp: if its module still owns its pc after the name has been read, the name is right.
 */
#include "user/runtime/v8/v8_wasm.h"

#include "base/util.h"
#include "user/runtime/v8/v8_notes.h"
#include "user/runtime/v8/v8_positions.h"
#include "user/runtime/v8/wasm_names.h"

#define MODULE_WORDS 96

#define CODE_START 8

/* V8's own limit on a module's functions, and the depth of a tree that holds as many. */
#define MAX_FUNCTIONS  1000000
#define MAX_TREE_DEPTH 48

/* A node of libstdc++'s std::map. */
struct node {
	uint64_t colour, parent, left, right;
	uint64_t key, value;
};

/* These follow a WasmCode's pointer to its tables, which come in the order below. */
struct code_sizes {
	uint64_t tables;
	uint32_t instructions, relocations, positions, calls;
};

struct module {
	const struct v8 *v8;
	const struct process_memory *memory;
	uint64_t address;
	uint64_t fields[MODULE_WORDS];
};

static struct code_sizes sizes_of(const struct module *module, uint64_t code)
{
	struct code_sizes sizes;

	process_memory_read(module->memory, &sizes, sizeof(sizes),
			    code + module->v8->layout.wasm_tables);
	return sizes;
}

static bool is_own(const struct module *module, uint64_t code)
{
	return code && process_memory_word(module->memory, code) == module->address;
}

static bool holds(const struct module *module, uint64_t code, uint64_t address)
{
	return is_own(module, code) &&
	       address - process_memory_word(module->memory, code + CODE_START) <
		       sizes_of(module, code).instructions;
}

static uint64_t search_map(const struct module *module, uint64_t root, uint64_t address)
{
	uint64_t best = 0;
	struct node node;

	for (int depth = 0; root && depth < MAX_TREE_DEPTH &&
			    process_memory_read(module->memory, &node, sizeof(node), root) &&
			    is_own(module, node.value);
	     depth++) {
		best = node.key <= address ? node.value : best;
		root = node.key <= address ? node.right : node.left;
	}
	return best;
}

/* Reading each WasmCode for each frame would take milliseconds, so their addresses are kept. */
static uint64_t search_vector(const struct module *module, uint64_t begin, uint64_t end,
			      uint64_t address)
{
	AUTO_VECTOR VECTOR(uint64_t) codes = {};
	uint64_t count = (end - begin) / sizeof(begin), best = 0, best_start = 0;

	if (!count || count > MAX_FUNCTIONS ||
	    !is_own(module, process_memory_word(module->memory, begin)) ||
	    vector_extend(&codes, count) ||
	    !process_memory_read(module->memory, codes.items, count * sizeof(begin), begin))
		return 0;
	if (v8_notes.wasm_starts.count > MAX_FUNCTIONS)
		hashmap_deinit(&v8_notes.wasm_starts);
	vector_for_each(code, &codes) {
		const struct hashmap_entry *known = hashmap_find(&v8_notes.wasm_starts, *code);
		uint64_t start = known ? known->number :
					 process_memory_word(module->memory, *code + CODE_START);

		hashmap_put(&v8_notes.wasm_starts, *code, start);
		if (start <= address && start > best_start) {
			best = *code;
			best_start = start;
		}
	}
	return best;
}

static uint64_t find_code(const struct module *module, uint64_t address)
{
	for (size_t i = 0; i + 1 < MODULE_WORDS; i++) {
		uint64_t code = search_map(module, module->fields[i], address);

		if (!holds(module, code, address))
			code = search_vector(module, module->fields[i], module->fields[i + 1],
					     address);
		if (holds(module, code, address))
			return code;
	}

	/* A WasmCode may have got the address of one that has been freed. */
	hashmap_deinit(&v8_notes.wasm_starts);
	return 0;
}

/* One field points to the address and the size of the module's file. */
static struct wasm_file find_file(const struct module *module, uint64_t pc)
{
	for (size_t i = 0; i < MODULE_WORDS; i++) {
		struct wasm_file file = { module->memory, .salt = pc >> 28 };

		file.address = process_memory_word(module->memory, module->fields[i]);
		file.size = process_memory_word(module->memory, module->fields[i] + 8);
		if (file.address && wasm_file_is_one(&file))
			return file;
	}
	return (struct wasm_file){ .memory = module->memory };
}

/* Only a call has a position for sure. Returns how many functions are inlined at this one. */
static size_t find_inlined(const struct module *module, uint64_t code, uint64_t address,
			   int32_t indexes[MAX_INLINED_FUNCTIONS])
{
	const struct v8_layout *layout = &module->v8->layout;
	struct code_sizes sizes = sizes_of(module, code);
	uint32_t traps = process_memory_word(module->memory, code + layout->wasm_index - 4);
	uint64_t table = sizes.tables + traps + sizes.relocations, count = 0;
	AUTO_VECTOR byte_vector copy = {};

	if (!layout->wasm_call_size || !sizes.calls)
		return 0;

	struct v8_position position = v8_position_at(
		v8_copy(module->memory, table, sizes.positions, &copy), layout->major,
		(int64_t)(address - process_memory_word(module->memory, code + CODE_START)));

	for (; position.call >= 0 && count < MAX_INLINED_FUNCTIONS - 1; count++) {
		uint64_t call =
			table + sizes.positions + (uint64_t)position.call * layout->wasm_call_size;

		indexes[count] = (int32_t)process_memory_word(module->memory, call);
		position = v8_position_of(
			process_memory_word(module->memory, call + layout->wasm_call_size - 8));
	}
	return count;
}

size_t v8_name_wasm(const struct v8 *v8, const struct process_memory *memory,
		    struct runtime_frame frame,
		    struct language_frame functions[MAX_INLINED_FUNCTIONS])
{
	struct module module = { v8, memory, .address = frame.id };
	uint64_t address = v8_frame_pc(frame) - 1;
	int32_t indexes[MAX_INLINED_FUNCTIONS];

	process_memory_read(memory, module.fields, sizeof(module.fields), module.address);

	uint64_t code = find_code(&module, address);

	if (!code)
		return 0;

	struct wasm_file file = find_file(&module, address);
	bool is_call = frame.position & V8_FLAG;
	size_t count = is_call ? find_inlined(&module, code, address, indexes) : 0;

	indexes[count++] = (int32_t)process_memory_word(memory, code + v8->layout.wasm_index);
	for (size_t i = 0; i < count; i++)
		if (indexes[i] < 0)
			functions[i] = (struct language_frame){ .name = "[wasm jump table]" };
		else
			wasm_file_describe(&file, indexes[i], &functions[i]);
	module.memory = UNCACHED(memory);
	return holds(&module, code, address) && process_memory_has(module.memory, address) ? count :
											     0;
}
