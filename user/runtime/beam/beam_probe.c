// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/beam/beam_probe.h"

#include "base/util.h"

#define FIRST_ATOM 0x0b /* it is false */

/* A table of atoms grows by this many, and has as many from the start. */
#define TABLE_STEP 1024

/* No count of modules is as large, and no address of a table or of code is as small. */
#define MAX_MODULES (1 << 20)

/* A header has its table of functions between these offsets. */
#define MIN_HEADER 80
#define MAX_HEADER 256

/* The fragments end with a few functions of a made-up module, and normal_exit is the second. */
#define FRAGMENTS_BEFORE (32 * KIB)
#define FRAGMENTS_AFTER	 768

#define PAGE 4096

/*
 * Before its segments, the table has four ints: one of no interest, its size, its limit and its
 * count.
 */
static bool find_atoms(struct beam *beam, const struct process_memory *memory,
		       const uint64_t *words, size_t count, uint64_t address)
{
	char text[ATOM_SIZE];

	for (size_t i = 2; i < count; i++) {
		uint32_t size = words[i - 2] >> 32, limit = words[i - 1], used = words[i - 1] >> 32;

		beam->atoms = address + i * sizeof(*words);
		if (used && size % TABLE_STEP == 0 && size - used < TABLE_STEP && limit >= used &&
		    beam_read_atom(beam, memory, FIRST_ATOM, text) && !strcmp(text, "false"))
			return true;
	}
	return false;
}

static bool is_function(const struct beam *beam, const struct process_memory *memory,
			uint64_t address)
{
	struct beam_function head;
	char text[ATOM_SIZE];

	return process_memory_read(memory, &head, sizeof(head), address) &&
	       beam_read_atom(beam, memory, head.module, text) &&
	       beam_read_atom(beam, memory, head.name, text);
}

/* Sets ->header_functions. Before that table, only on_load can point to a function. */
static bool is_module(struct beam *beam, const struct process_memory *memory,
		      struct beam_range range)
{
	uint64_t count = process_memory_word(memory, range.start);

	for (beam->header_functions = MIN_HEADER; count && beam->header_functions < MAX_HEADER;
	     beam->header_functions += sizeof(count)) {
		uint64_t table = range.start + beam->header_functions,
			 first = process_memory_word(memory, table);
		uint64_t end = process_memory_word(memory, table + count * sizeof(count));

		if (first > table && first < end && end <= range.end &&
		    is_function(beam, memory, first))
			return true;
	}
	return false;
}

/* This also holds while the list is being replaced. */
static bool could_be_list(const struct beam_list *list)
{
	return list->count && list->count <= list->room && list->room < MAX_MODULES &&
	       list->ranges >= MAX_MODULES && list->middle >= MAX_MODULES;
}

/* The first list is in use from the start, and so comes first. */
static bool find_ranges(struct beam *beam, const struct process_memory *memory,
			const uint64_t *words, size_t count, uint64_t address)
{
	struct beam_range range;

	for (size_t i = 0; i + BEAM_LISTS * sizeof(struct beam_list) / sizeof(*words) <= count;
	     i++) {
		const struct beam_list *list = (const void *)&words[i];

		beam->ranges = address + i * sizeof(*words);
		if (!could_be_list(list))
			continue;
		for (size_t nth = 0; nth < BEAM_LISTS; nth++)
			if (process_memory_read(memory, &range, sizeof(range), list[nth].ranges) &&
			    is_module(beam, memory, range))
				return true;
	}
	return false;
}

static bool find_normal_exit(struct beam *beam, const struct process_memory *memory,
			     const uint64_t *words, size_t count)
{
	struct beam_function head;
	char text[ATOM_SIZE];

	for (size_t i = 0; i < count; i++) {
		beam->normal_exit = words[i];
		if (words[i] >= MAX_MODULES && words[i] % 4 == 0 &&
		    process_memory_read(memory, &head, sizeof(head), words[i] - sizeof(head)) &&
		    beam_read_atom(beam, memory, head.name, text) && !strcmp(text, "normal_exit") &&
		    beam_read_atom(beam, memory, head.module, text) &&
		    !strcmp(text, "erts_beamasm"))
			return true;
	}
	return false;
}

#ifdef __x86_64__
static const char loop_start[] =
	"\x48\x83\xe4\xc0\x48\x89\x27"; /* and $-64, %rsp; mov %rsp, (%rdi) */

/* A far je, and jmp *%rax. */
static bool ends_loop(const uint8_t *code)
{
	return code[-6] == 0x0f && code[-5] == 0x84 && code[0] == 0xff && code[1] == 0xe0;
}
#else
static const char loop_start[] =
	"\x08\xe5\x7a\x92\x1f\x01\x00\x91"; /* and x8, x8, #-64; mov sp, x8 */

/* br x0 */
static bool ends_loop(const uint8_t *code)
{
	return !memcmp(code, "\x00\x00\x1f\xd6", 4);
}
#endif

/* What lies before the fragments may not be mapped, and then reads as zeros. */
static bool find_loop(struct beam *beam, const struct process_memory *memory)
{
	static uint8_t code[FRAGMENTS_BEFORE + PAGE];

	beam->fragments = (beam->normal_exit - FRAGMENTS_BEFORE) & -(uint64_t)PAGE;
	beam->fragments_size = beam->normal_exit + FRAGMENTS_AFTER - beam->fragments;
	for (size_t at = 0; at < sizeof(code); at += PAGE)
		process_memory_read(memory, code + at, PAGE, beam->fragments + at);

	const uint8_t *start = memmem(code, sizeof(code), loop_start, sizeof(loop_start) - 1);

	for (size_t size = sizeof(loop_start); start && start + size + 4 <= code + sizeof(code);
	     size++) {
		beam->loop = beam->fragments + (start - code);
		beam->loop_size = size;
		if (ends_loop(start + size))
			return true;
	}
	return false;
}

enum probe_verdict beam_probe(struct beam *beam, const struct process_memory *memory,
			      const uint64_t *variables, size_t count, uint64_t address)
{
	if (!find_atoms(beam, memory, variables, count, address) ||
	    !find_ranges(beam, memory, variables, count, address) ||
	    !find_normal_exit(beam, memory, variables, count))
		return PROBE_STARTING;
	return find_loop(beam, memory) ? PROBE_READABLE : PROBE_OTHER_BUILD;
}
