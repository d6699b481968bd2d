// SPDX-License-Identifier: BSD-2-Clause
/* All that reads V8's file and memory. The input begins with V8's version. */
#include <sys/mman.h>

#include "tests/fuzz/steppers.h"
#include "user/runtime/v8/v8_blob.h"
#include "user/runtime/v8/v8_notes.h"
#include "user/runtime/v8/v8_probe.h"

/* The start of a page of V8's heap, and above the addresses that are taken for small numbers. */
#define BASE 0x40000

extern const struct runtime v8_runtime;

static struct v8_layout take_layout(struct cursor *input)
{
	uint8_t major = cursor_u8(input);

	return *(v8_find_layout(major, cursor_u8(input)) ?: v8_find_layout(10, 2));
}

/* The rest of the input is both the file and the memory. */
FUZZ_IN_PLACE(v8_blob)
{
	struct runtime_facts facts = {};
	struct v8 v8 = { .layout = take_layout(&input) };
	struct process_memory memory = { .fd = input_fd(input) };
	struct elf_file *elf;

	if (elf_file_open(memory.fd, &elf))
		return;
	v8_probe(elf, 0, &memory, &facts);
	if (v8_find_blob(elf, 0, &memory, &v8) == PROBE_READABLE)
		check(v8.builtin_count && v8.builtins - v8.text < v8.text_size && v8.builtin_names);
	elf_file_close(elf);
}

/* v8_seeds.py has the same numbers. */
static void set_facts(struct v8 *v8)
{
	v8->text = v8->builtins = BASE + 0x1000;
	v8->text_size = 0x100;
	v8->builtins_size = 0xc0;
	v8->first_handler = 0x80;
	v8->builtin_count = 3;
	v8->builtin_table = BASE + 0x1100;
	v8->builtin_names = BASE + 0x1180;
	v8->bytecode_sizes = BASE + 0x1200;
	for (size_t i = 0; i < V8_CONSTANTS; i++)
		v8->constants[i] = i < MARKER_STUB ? 200 + i : i;
	v8->constants[STREAM_HEADER_SIZE] = 32;
}

FUZZ_IN_PLACE(v8_frames)
{
	struct runtime_facts facts = {};
	struct v8 *v8 = (struct v8 *)&facts;
	AUTO_CLOSE int fd = memfd_create("memory", 0);

	v8->layout = take_layout(&input);
	set_facts(v8);

	struct unwind_state state = take_state(&input, BASE);

	check(pwrite(fd, input.at, input.left, BASE) == (ssize_t)input.left);
	step_and_name(&v8_runtime, &facts, state,
		      (struct process_memory){ fd, .cache = &(struct memory_cache){} }, input,
		      BASE);
	v8_notes_forget_all();
}
