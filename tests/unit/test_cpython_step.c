// SPDX-License-Identifier: BSD-2-Clause
/*
 * The steps of the BPF program for Python, over a made-up memory. test_cpython.py checks layouts.
 */
#include <string.h>

#include "bpf/runtime/cpython/cpython_step.h"
#include "tests/unit/unit.h"
#include "user/runtime/cpython/cpython_layout.h"

#define OBJECT_SIZE 256

/* Addresses. The objects follow them. */
enum {
	LOOP = 8,
	CODE_TYPE = 16,
	STRING_TYPE = 24,
	BYTES_TYPE = 32,
	RUNTIME = OBJECT_SIZE
};

static uint8_t heap[32 * OBJECT_SIZE];
static uint64_t last_object;
static struct cpython_layout layout;
static struct interpreter python;

static inline bool runtime_read(const void *memory, void *to, uint64_t size, uint64_t address)
{
	(void)memory;
	memset(to, 0, size);
	if (address < RUNTIME || address > sizeof(heap) - size)
		return false;
	memcpy(to, heap + address, size);
	return true;
}

static void put(uint64_t address, uint64_t value)
{
	memcpy(heap + address, &value, sizeof(value));
}

static uint64_t new_object(void)
{
	return last_object += OBJECT_SIZE;
}

static void use_version(uint32_t minor)
{
	memset(heap, 0, sizeof(heap));
	last_object = RUNTIME;
	require(cpython_fixed_layout(minor, &layout));
}

/* As in CPython, the new one becomes the first of the list that starts at @head. */
static uint64_t prepend(uint64_t head, uint16_t next)
{
	uint64_t object = new_object();

	put(object + next, runtime_read_word(NULL, head));
	put(head, object);
	return object;
}

static uint64_t add_interpreter(void)
{
	return prepend(RUNTIME + layout.runtime_interpreters, layout.interpreter_next);
}

static uint64_t add_thread(uint64_t interpreter, uint64_t id, uint64_t frame)
{
	uint64_t thread = prepend(interpreter + layout.interpreter_threads, layout.thread_next);
	uint64_t slot = thread + layout.thread_frame;

	put(thread + layout.thread_id, id);
	if (layout.cframe_frame != CPYTHON_NO_FIELD) {
		put(slot, new_object());
		slot = last_object + layout.cframe_frame;
	}
	put(slot, frame);
	return thread;
}

static void start(uint64_t thread_pointer, bool is_main_in_loop)
{
	struct cpython_build build = { RUNTIME - LOOP, CODE_TYPE - LOOP, STRING_TYPE - LOOP,
				       BYTES_TYPE - LOOP, .layout = layout };
	struct runtime_facts facts = {};

	memcpy(&facts, &build, sizeof(build));
	interpreter_start(&python, NULL, &facts,
			  &(struct interpreter_place){ LOOP, thread_pointer,
						       .is_main_in_loop = is_main_in_loop });
}

static uint64_t find_frame(uint64_t thread_pointer, bool is_main_in_loop)
{
	start(thread_pointer, is_main_in_loop);
	for (int steps = 0; interpreter_search(&python, NULL); steps++)
		require(steps < 100);
	return python.frame;
}

TEST(thread_is_found_by_its_pointer)
{
	for (uint32_t minor = 9; minor <= 12; minor++) {
		use_version(minor);

		uint64_t interpreter = add_interpreter();

		add_thread(interpreter, 0x10000, 111);
		add_thread(interpreter, 0x20000, 222);
		assert_int_equal(find_frame(0x10000, false), 111);
		assert_int_equal(find_frame(0x20fff, true), 222);
		assert_int_equal(find_frame(0x21000, false), 0);
		assert_int_equal(find_frame(0x1ffff, false), 0);

		/* A main thread whose pointer is stale is taken to be the oldest. */
		assert_int_equal(find_frame(0x30000, true), 111);
	}
}

TEST(hint_is_checked_and_is_not_used_with_subinterpreters)
{
	use_version(12);

	uint64_t thread = add_thread(add_interpreter(), 0x10000, 111);

	start(0x20000, false);
	assert_false(interpreter_try_thread(&python, NULL, thread));
	start(0x10000, false);
	assert_true(interpreter_try_thread(&python, NULL, thread));

	add_thread(add_interpreter(), 0x10000, 0);
	assert_int_equal(find_frame(0x10000, false), 111);
	add_thread(add_interpreter(), 0x10000, 333);
	assert_int_equal(find_frame(0x10000, false), 333);
	assert_false(interpreter_try_thread(&python, NULL, thread));
}

TEST(search_goes_on_to_the_threads_other_states)
{
	const uint64_t frames[] = { 444, 222, 111, 0 };

	use_version(12);
	add_thread(add_interpreter(), 0x10000, 111);

	uint64_t second = add_interpreter();

	add_thread(second, 0x10000, 222);
	add_thread(second, 0x20000, 333);
	add_thread(second, 0x10000, 444);
	start(0x10000, true);
	for (size_t i = 0; i < ARRAY_SIZE(frames); i++) {
		python.frame = 0;
		for (int steps = 0; interpreter_search(&python, NULL); steps++)
			require(steps < 100);
		assert_int_equal(python.frame, frames[i]);
	}
}

/* Since 3.11 a frame points at its instruction, where it used to have an offset. */
static uint64_t push_frame(uint64_t code, int32_t position)
{
	uint64_t frame = new_object();
	bool is_pointer = layout.code_bytecode != CPYTHON_NO_FIELD;

	put(frame + layout.frame_previous, python.frame);
	put(frame + layout.frame_code, code);
	put(frame + layout.frame_position,
	    position + (is_pointer ? code + layout.code_bytecode : 0));
	return python.frame = frame;
}

static void check_step(uint64_t code, int32_t position, bool is_entry)
{
	struct interpreted_frame frame;

	require(interpreter_step(&python, NULL, &frame));
	assert_int_equal(frame.code, code);
	assert_int_equal(frame.position, position);
	assert_int_equal(frame.is_entry, is_entry);
}

TEST(each_version_marks_entries_in_its_own_way)
{
	/* The bytecode of the first lies across a multiple of 4 GiB. */
	const uint64_t outer = 0x7f00ffffff00, inner = 0x7f0000001000;

	for (uint32_t minor = 9; minor <= 12; minor++) {
		use_version(minor);
		start(0, false);
		if (minor == 12)
			heap[push_frame(outer, 0) + layout.frame_owner] = CPYTHON_OWNED_BY_C;
		push_frame(outer, 400);
		if (minor == 11)
			heap[python.frame + layout.frame_is_entry] = true;
		push_frame(inner, -2);

		check_step(inner, -2, minor < 11);
		check_step(outer, 400, minor < 12);
		if (minor == 12)
			check_step(0, 0, true);
		assert_int_equal(python.frame, 0);
	}
}

TEST(frame_that_is_unreadable_or_has_no_code_ends_the_walk)
{
	struct interpreted_frame frame;

	use_version(11);
	start(0, false);
	push_frame(0, 0);
	assert_false(interpreter_step(&python, NULL, &frame));
	python.frame = sizeof(heap);
	assert_false(interpreter_step(&python, NULL, &frame));
}

TEST(only_a_code_object_is_read_as_one)
{
	use_version(11);
	start(0, false);

	uint64_t code = new_object();
	struct code_objects objects;

	put(code + layout.code_name, 1);
	put(code + layout.code_file, 2);
	put(code + layout.code_table, 3);
	put(code + layout.code_first_line, 4);
	put(code + layout.object_type, STRING_TYPE);
	assert_false(interpreter_read_code(&python, NULL, code, &objects));
	put(code + layout.object_type, CODE_TYPE);
	require(interpreter_read_code(&python, NULL, code, &objects));
	assert_true(objects.name == 1 && objects.file == 2 && objects.table == 3);
	assert_int_equal(objects.first_line, 4);
}

/* Of an object with five items. */
static void check_span(uint64_t type, uint32_t flags, uint64_t data_offset, uint32_t size)
{
	uint64_t object = new_object(), hash = size == 5 ? 77 : CPYTHON_NO_HASH;
	struct object_span span = {};

	put(object + layout.object_type, type);
	put(object + layout.object_type + CPYTHON_OBJECT_SIZE, 5);
	put(object + layout.object_type + CPYTHON_OBJECT_HASH, hash);
	put(object + layout.object_type + CPYTHON_STRING_STATE, flags << layout.string_kind_bit);
	interpreter_read_span(&python, NULL, object, &span);
	assert_int_equal(span.data, size ? object + data_offset : 0);
	assert_int_equal(span.size, size);
	assert_int_equal(span.character_size, size / 5);
	assert_int_equal(span.has_own_hash, hash == 77);
}

TEST(only_bytes_and_compact_strings_have_content)
{
	use_version(11);
	start(0, false);
	check_span(BYTES_TYPE, 0, 32, 5);
	check_span(STRING_TYPE, 1 | CPYTHON_IS_COMPACT | CPYTHON_IS_ASCII, 48, 5);
	check_span(STRING_TYPE, 4 | CPYTHON_IS_COMPACT, 72, 20);
	check_span(STRING_TYPE, 1, 0, 0);
	check_span(CODE_TYPE, 1 | CPYTHON_IS_COMPACT, 0, 0);
}

RUN_TESTS(T(thread_is_found_by_its_pointer),
	  T(hint_is_checked_and_is_not_used_with_subinterpreters),
	  T(search_goes_on_to_the_threads_other_states),
	  T(each_version_marks_entries_in_its_own_way),
	  T(frame_that_is_unreadable_or_has_no_code_ends_the_walk),
	  T(only_a_code_object_is_read_as_one), T(only_bytes_and_compact_strings_have_content))
