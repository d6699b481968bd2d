// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/beam/beam_modules.h"

#include "base/text.h"
#include "base/util.h"

/* The tags of terms, in their lowest bits. */
#define LIST_TAG   1
#define BOXED_TAG  2
#define ATOM_TAG   0x0b
#define ATOM_BITS  6
#define SMALL_BITS 4

/* A pointer to a literal also has this bit. */
#define POINTER_TAGS UINT64_C(7)

#define ATOMS_PER_SEGMENT 1024
#define ATOM_LENGTH	  24
#define ATOM_TEXT	  32

/* From OTP 28 on, the text is in a binary. A long one has this header, and is kept elsewhere. */
#define SUB_BINARY 0x124

#define HEADER_LINES 72

/* None of the counts that are searched is as large. */
#define MAX_COUNT (1 << 24)

struct line_table {
	uint64_t files;
	uint32_t location_size;
	uint64_t locations;

	/* For each function, and for the end: its first entry in one array of addresses. */
};

#define LINE_BITS 24

static uint64_t count_atoms(const struct beam *beam, const struct process_memory *memory)
{
	return process_memory_number(memory, beam->atoms - 4, 4);
}

bool beam_read_atom(const struct beam *beam, const struct process_memory *memory, uint64_t term,
		    char text[ATOM_SIZE])
{
	uint64_t index = term >> ATOM_BITS, segments = process_memory_word(memory, beam->atoms);

	*text = '\0';
	if (term % (1 << ATOM_BITS) != ATOM_TAG || index >= count_atoms(beam, memory))
		return false;

	uint64_t segment =
		process_memory_word(memory, segments + index / ATOMS_PER_SEGMENT * sizeof(term));
	uint64_t atom =
		process_memory_word(memory, segment + index % ATOMS_PER_SEGMENT * sizeof(term));
	uint64_t length = process_memory_number(memory, atom + ATOM_LENGTH, 2),
		 bytes = process_memory_word(memory, atom + ATOM_TEXT);

	if (beam->version >= 28) {
		bytes &= ~POINTER_TAGS;
		bytes = process_memory_word(memory, bytes) == SUB_BINARY ?
				process_memory_word(memory, bytes + 8) & ~UINT64_C(3) :
				bytes + 16;
	}
	if (!atom || length >= ATOM_SIZE || !process_memory_read(memory, text, length, bytes))
		return false;
	text[length] = '\0';
	return true;
}

/* The index of the last of the @count sorted words at @array that is at most @address, or -1. */
static int64_t search(const struct process_memory *memory, uint64_t array, uint64_t count,
		      size_t stride, uint64_t address)
{
	return (int64_t)bisect(i, MIN(count, MAX_COUNT),
			       process_memory_word(memory, array + i * stride) > address) -
	       1;
}

/* An older list can still have a module that has been purged, but then another begins later. */
static uint64_t find_module(const struct beam *beam, const struct process_memory *memory,
			    uint64_t address)
{
	struct beam_list lists[BEAM_LISTS];
	uint64_t found = 0;

	process_memory_read(memory, lists, sizeof(lists), beam->ranges);
	for (const struct beam_list *list = lists; list < lists + BEAM_LISTS; list++) {
		struct beam_range range;
		int64_t index = search(memory, list->ranges, list->count, sizeof(range), address);

		process_memory_read(memory, &range, sizeof(range),
				    list->ranges + index * sizeof(range));
		if (index >= 0 && address < range.end)
			found = MAX(found, range.start);
	}
	return found;
}

/* A file's name is a list of characters. */
static void read_string(const struct process_memory *memory, uint64_t list,
			char text[MAX_SOURCE_TEXT])
{
	const char *last = text + MAX_SOURCE_TEXT - 1 - MAX_CHARACTER_SIZE;
	struct {
		uint64_t head, tail;
	} cell = { .tail = list };

	while (text <= last && cell.tail % 4 == LIST_TAG &&
	       process_memory_read(memory, &cell, sizeof(cell), cell.tail & ~POINTER_TAGS))
		text += text_encode(cell.head >> SMALL_BITS, text);
	*text = '\0';
}

static void find_line(const struct process_memory *memory, uint64_t module, uint64_t index,
		      uint64_t address, struct language_frame *function)
{
	uint64_t at = process_memory_word(memory, module + HEADER_LINES), bounds[2];
	struct line_table table;

	if (!process_memory_read(memory, &table, sizeof(table), at) ||
	    !process_memory_read(memory, bounds, sizeof(bounds),
				 at + sizeof(table) + index * sizeof(*bounds)))
		return;

	uint64_t first =
		(bounds[0] - process_memory_word(memory, at + sizeof(table))) / sizeof(address);
	uint64_t entry =
		first + MAX(search(memory, bounds[0], (bounds[1] - bounds[0]) / sizeof(address),
				   sizeof(address), address),
			    0);
	uint64_t location =
		bounds[1] > bounds[0] ?
			process_memory_number(memory, table.locations + entry * table.location_size,
					      MIN(table.location_size, 4)) :
			0;

	function->line = (uint32_t)location % (1 << LINE_BITS);
	read_string(memory,
		    process_memory_word(memory,
					table.files + (location >> LINE_BITS) * sizeof(address)),
		    function->file);
}

/* Whether @atom was made after the sample, whose stamp has the low bits of the count of atoms. */
static bool is_newer(const struct beam *beam, const struct process_memory *memory, uint64_t atom,
		     struct runtime_frame frame)
{
	const uint64_t mask = FRAME_MAX_POSITION >> 32, then = frame.position >> 32;
	uint64_t now = count_atoms(beam, UNCACHED(memory));

	return (((atom >> ATOM_BITS) - then) & mask) < ((now - then) & mask);
}

size_t beam_name(const struct runtime_facts *facts, const struct process_memory *memory,
		 struct runtime_frame frame, struct language_frame functions[MAX_INLINED_FUNCTIONS])
{
	const struct beam *beam = beam_of(facts);
	uint64_t module = find_module(beam, memory, frame.id),
		 table = module + beam->header_functions;
	uint64_t count = process_memory_word(memory, module);
	int64_t index = module ? search(memory, table, count + 1, sizeof(table), frame.id) : -1;
	char module_name[ATOM_SIZE], name[ATOM_SIZE];
	struct beam_function head;

	if (index < 0 || (uint64_t)index >= count)
		return 0;
	process_memory_read(memory, &head, sizeof(head),
			    process_memory_word(memory, table + index * sizeof(table)));
	if (!beam_read_atom(beam, memory, head.module, module_name) ||
	    !beam_read_atom(beam, memory, head.name, name) ||
	    is_newer(beam, memory, head.module, frame) || is_newer(beam, memory, head.name, frame))
		return 0;
	snprintf(functions->name, sizeof(functions->name), "%s:%s/%u", module_name, name,
		 (uint8_t)head.arity);
	functions->line = functions->first_line = 0;
	*functions->file = '\0';
	find_line(memory, module, index, frame.id, functions);
	if (!*functions->file)
		snprintf(functions->file, sizeof(functions->file), "%s.beam", module_name);
	return beam_code_stamp(UNCACHED(memory), frame.id) == (uint32_t)frame.position;
}
