// SPDX-License-Identifier: BSD-2-Clause
/* The steps of CPython, which read a process's memory. That memory is the rest of the input, at
 * address 0. */
#include "bpf/runtime/cpython/cpython_step.h"
#include "tests/fuzz/fuzz.h"

/* The BPF program has limits of its own, so a list that leads in a circle is no finding. */
#define MAX_STEPS 64

static inline bool runtime_read(const void *memory, void *to, uint64_t size, uint64_t address)
{
	struct cursor rest = *(const struct cursor *)memory;
	const void *bytes = cursor_skip(&rest, address) ? cursor_skip(&rest, size) : NULL;

	if (bytes)
		memcpy(to, bytes, size);
	else
		memset(to, 0, size);
	return bytes;
}

static void read_function(struct interpreter *python, const struct cursor *memory, uint64_t code)
{
	struct code_objects objects;

	if (!interpreter_read_code(python, memory, code, &objects))
		return;

	const uint64_t parts[] = { objects.name, objects.file, objects.table };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		struct object_span span = {};

		interpreter_read_span(python, memory, parts[i], &span);
		check(!span.size || (span.character_size && parts[i] < memory->left));
	}
}

/* The layout is part of the input too, since it comes from a worker. */
FUZZ_IN_PLACE(python_walk)
{
	struct runtime_facts facts = {};
	struct interpreter_place place = {};
	struct interpreter python = {};
	struct interpreted_frame frame;

	runtime_read(&input, &facts, sizeof(struct cpython_build), 0);
	cursor_skip(&input, sizeof(struct cpython_build));
	place.thread_pointer = cursor_unsigned(&input, 2);
	place.is_main_in_loop = cursor_u8(&input) & 1;

	uint64_t hint = cursor_unsigned(&input, 2);

	interpreter_start(&python, &input, &facts, &place);
	interpreter_try_thread(&python, &input, hint);
	for (int i = 0; i < MAX_STEPS; i++) {
		if (!python.frame) {
			check(!interpreter_search(&python, &input) || !python.frame);
			continue;
		}
		if (!interpreter_step(&python, &input, &frame))
			break;
		check(frame.code || frame.is_entry);
		read_function(&python, &input, frame.code);
	}
	check(!memcmp(&python.facts, &facts, sizeof(facts)));
}
