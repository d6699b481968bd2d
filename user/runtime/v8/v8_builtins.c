// SPDX-License-Identifier: BSD-2-Clause
/*
 * An isolate's builtins may be the ones in the file, a second mapping of them, or a plain copy. The
 * last two start on a page boundary, so the content of an address's page says where in them it is.
 */
#include "user/runtime/v8/v8_builtins.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/util.h"
#include "user/decode/instruction.h"
#include "user/runtime/native_step.h"
#include "user/runtime/v8/v8_blob.h"
#include "user/runtime/v8/v8_notes.h"

#include "bpf/runtime/v8/v8_arch.h"

#define PAGE	  4096
#define MAX_PAGES 4096

/* This much of a page tells it from all others. */
#define PAGE_SAMPLE 256

#define MAX_BUILTIN_NAME 128

/* A builtin shows within this many instructions whether it has a frame. */
#define MAX_DECODED 512

/* The prefix of their symbols, and so of their names in other tools. */
#define PREFIX "Builtins_"

struct builtin {
	uint64_t index;
	uint64_t start, size; /* in the file's builtins */
	uint64_t address;     /* the one that was looked up, likewise */
};

static uint64_t hash_page(const struct process_memory *memory, uint64_t address)
{
	uint8_t bytes[PAGE_SAMPLE];

	process_memory_read(memory, bytes, sizeof(bytes), address);
	return XXH3_64bits(bytes, sizeof(bytes)) >> 1;
}

static bool find_offset(const struct v8 *v8, const struct process_memory *memory, uint64_t address,
			uint64_t *offset)
{
	struct hashmap *offsets = &v8_notes.builtin_pages;

	*offset = address - v8->builtins;
	if (*offset < v8->builtins_size)
		return true;
	for (uint64_t page = offsets->count ? MAX_PAGES : 0;
	     page < MAX_PAGES && page * PAGE < v8->builtins_size; page++)
		hashmap_put(offsets, hash_page(memory, v8->builtins + page * PAGE), page * PAGE);

	const struct hashmap_entry *page =
		hashmap_find(offsets, hash_page(memory, address & -PAGE));

	*offset = page ? page->number + address % PAGE : 0;
	return page && *offset < v8->builtins_size &&
	       hash_page(memory, address - *offset) == hash_page(memory, v8->builtins);
}

static struct v8_builtin_place read_place(const struct v8 *v8, const struct process_memory *memory,
					  uint64_t index)
{
	struct v8_builtin_place place;

	process_memory_read(memory, &place, sizeof(place),
			    v8->builtin_table + index * v8->layout.builtin_size);
	return place;
}

static bool find_builtin(const struct v8 *v8, const struct process_memory *memory, uint64_t pc,
			 struct builtin *builtin)
{
	uint64_t offset;

	if (!find_offset(v8, memory, pc - 1, &offset))
		return false;

	size_t index = bisect(i, v8->builtin_count, read_place(v8, memory, i).offset > offset) - 1;
	struct v8_builtin_place place = read_place(v8, memory, index);

	*builtin = (struct builtin){ index, v8->builtins + place.offset, place.size,
				     v8->builtins + offset };
	return offset - place.offset < place.size;
}

bool v8_has_builtin(const struct v8 *v8, const struct process_memory *memory, uint64_t pc)
{
	return find_offset(v8, memory, pc - 1, &(uint64_t){ 0 });
}

/* Follows the builtin's instructions until one shows it. A builtin without a frame may jump on. */
static bool is_frameless(const struct process_memory *memory, const struct builtin *builtin)
{
	uint64_t at = builtin->address;

	for (int i = 0; instruction_is_prepared() && i < MAX_DECODED; i++) {
		struct instruction instruction;
		uint64_t code[2];

		if (at - builtin->start >= builtin->size)
			return true;
		process_memory_read(memory, code, sizeof(code), at);
		if (frame_sign(code[0]))
			return frame_sign(code[0]) == SIGN_FRAMELESS;
		if (!instruction_decode_jump((uint8_t *)code, sizeof(code), at, &instruction))
			break;
		if (instruction.kind == INSTRUCTION_INDIRECT)
			return true;

		/* Taking only the branches that lead forward leaves most loops. */
		bool is_taken = instruction.kind == INSTRUCTION_JUMP ||
				(instruction.kind == INSTRUCTION_BRANCH && i > MAX_DECODED / 2 &&
				 instruction.target > at);

		at = is_taken ? instruction.target : at + instruction.size;
	}
	return false;
}

static bool describe(const struct v8 *v8, const struct process_memory *memory,
		     const struct builtin *builtin, struct language_frame *function)
{
	char *name = stpcpy(function->name, PREFIX);
	uint64_t entry = v8->builtin_names + builtin->index * sizeof(struct v8_builtin_name);

	function->line = function->first_line = 0;
	*function->file = '\0';
	process_memory_string(memory, name, MAX_BUILTIN_NAME, process_memory_word(memory, entry));
	return *name;
}

size_t v8_name_builtin(const struct v8 *v8, const struct process_memory *memory,
		       struct runtime_frame frame, struct language_frame *functions)
{
	struct builtin own, caller;

	if (!find_builtin(v8, memory, frame.id, &own) || !describe(v8, memory, &own, functions))
		return 0;

	/* If it has no frame, then the one that was stepped is its caller's. */
	return 1 + (v8_frame_pc(frame) && find_builtin(v8, memory, v8_frame_pc(frame), &caller) &&
		    caller.start - v8->builtins < v8->first_handler && is_frameless(memory, &own) &&
		    describe(v8, memory, &caller, &functions[1]));
}
