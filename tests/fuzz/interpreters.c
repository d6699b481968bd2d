// SPDX-License-Identifier: BSD-2-Clause
/* All that reads the files and the memory of PHP, Ruby and Perl, and steps their JITs' code. */
#include <sys/mman.h>

#include "tests/fuzz/steppers.h"

/* Of the memory, which is the rest of the input. Ruby takes lower addresses for small numbers. */
#define BASE 0x1000

extern const struct runtime php_runtime, ruby_runtime, perl_runtime;
extern const struct runtime php_jit_runtime, yjit_runtime, cpython_jit_runtime, beam_runtime;

static const struct runtime *const interpreters[] = { &php_runtime, &ruby_runtime, &perl_runtime };
static const struct runtime *const jits[] = { &php_jit_runtime, &yjit_runtime,
					      &cpython_jit_runtime };

/* They come from a worker, so any bytes must do. */
static struct runtime_facts take_facts(struct cursor *input)
{
	struct runtime_facts facts;

	for (size_t i = 0; i < ARRAY_SIZE(facts.words); i++)
		facts.words[i] = cursor_u64(input);
	return facts;
}

static int memory_file(struct cursor image)
{
	int fd = memfd_create("memory", 0);

	check(pwrite(fd, image.at, image.left, BASE) == (ssize_t)image.left);
	return fd;
}

static void describe_all(const struct runtime *runtime, const struct runtime_facts *facts,
			 const struct interpreted_copy *copy)
{
	struct cursor codes = cursor_over(copy->codes.items, copy->codes.count);
	struct language_frame source;
	size_t size;

	for (const struct code_record *code; (code = interpreted_copy_take_code(&codes, &size));)
		check(!runtime->interpreter->describe(facts, code, 1, &source) ||
		      (memchr(source.name, 0, sizeof(source.name)) &&
		       memchr(source.file, 0, sizeof(source.file))));
	check(!codes.left);
}

static void walk(const struct runtime *runtime, struct cursor input)
{
	static struct interpreted_copy copy;
	struct runtime_facts facts = take_facts(&input);
	uint8_t flags = cursor_u8(&input);
	struct interpreter_place place = { .loop = BASE,
					   .thread_pointer = BASE + cursor_u8(&input),
					   .is_main_in_loop = flags & 1,
					   .may_use_globals = flags & 2,
					   .is_in_jit = flags & 4 };
	AUTO_CLOSE int fd = memory_file(input);
	struct process_memory memory = { fd, .cache = &(struct memory_cache){} };

	runtime->interpreter->read(&facts, &memory, &place, &copy);
	check(copy.stack.depth <= MAX_INTERPRETED_FRAMES);
	for (size_t i = 0; i < copy.stack.depth; i++)
		check(!copy.stack.frames[i].code ||
		      interpreted_copy_has(&copy, copy.stack.frames[i].code));
	describe_all(runtime, &facts, &copy);
	interpreted_copy_clear(&copy);
	copy.next_thread = 0;
}

FUZZ_IN_PLACE(php_walk)
{
	walk(&php_runtime, input);
}

FUZZ_IN_PLACE(ruby_walk)
{
	walk(&ruby_runtime, input);
}

FUZZ_IN_PLACE(perl_walk)
{
	walk(&perl_runtime, input);
}

FUZZ_IN_PLACE(jit_steps)
{
	const struct runtime *runtime = jits[cursor_u8(&input) % ARRAY_SIZE(jits)];
	struct runtime_facts facts = take_facts(&input);
	struct unwind_state state = take_state(&input, BASE);
	AUTO_CLOSE int fd = memory_file(input);

	step_and_name(runtime, &facts, state,
		      (struct process_memory){ fd, .cache = &(struct memory_cache){} }, input,
		      BASE);
}

FUZZ_IN_PLACE(interpreter_file)
{
	struct process_memory memory = { .fd = input_fd(input) };
	struct unwind_data *functions;
	struct elf_file *elf;

	if (elf_file_open(memory.fd, &elf))
		return;
	check(!unwind_data_open(elf, &functions));
	for (size_t i = 0; i < ARRAY_SIZE(interpreters); i++) {
		struct file_probe probe = {};

		interpreters[i]->probe_file(elf, functions, &probe);
		check(probe.verdict != PROBE_READABLE || probe.loop[0].size);
	}
	for (size_t i = 0; i < ARRAY_SIZE(jits); i++)
		jits[i]->probe_process(elf, 0, &memory, &(struct runtime_facts){});
	beam_runtime.find_junctions(elf, functions, &(struct junctions){});
	unwind_data_close(functions);
	elf_file_close(elf);
}
