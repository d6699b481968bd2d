/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What user space tells the BPF program about one build of CPython. */
#pragma once

#include <stdint.h>

#define CPYTHON_NO_FIELD 0xffff

/* From an object's type, which ends its header. These are the same in every build that is read. */
#define CPYTHON_OBJECT_SIZE  8	/* of a string in characters, of bytes in bytes */
#define CPYTHON_OBJECT_HASH  16 /* of a string or bytes */
#define CPYTHON_BYTES_DATA   24
#define CPYTHON_STRING_STATE 24

/* In place of a hash that has not been needed so far. */
#define CPYTHON_NO_HASH UINT64_MAX

/* In that state, from ->string_kind_bit on. */
#define CPYTHON_CHARACTER_SIZE 7
#define CPYTHON_IS_COMPACT     (1 << 3)
#define CPYTHON_IS_ASCII       (1 << 4)

/* The owner of a frame. */
#define CPYTHON_OWNED_BY_C 3 /* or more */

/* Offsets of fields. */
struct cpython_layout {
	uint16_t runtime_interpreters;
	uint16_t interpreter_next, interpreter_threads;
	uint16_t thread_next, thread_id, thread_frame;
	uint16_t cframe_frame; /* in 3.11 and 3.12, one more step from a thread to its frame */
	uint16_t thread_base;  /* since 3.15, a frame that ends the thread's list and is no call */

	uint16_t frame_size, frame_previous, frame_code;
	uint16_t frame_position; /* an int; a pointer if there is a code_bytecode */
	uint16_t frame_is_entry; /* in 3.11; before it every frame is one */
	uint16_t frame_owner;	 /* since 3.12, when entries became frames of their own */

	uint16_t code_size, code_name, code_file, code_first_line, code_table, code_bytecode;
	uint16_t ascii_data, compact_data;
	uint16_t object_type, string_kind_bit;

	/* Since 3.14, each thread of a free-threaded build runs its own copy of the bytecode. */
	uint16_t frame_copy, code_copies;
};

struct cpython_build {
	/* Distances in memory from the interpreter's loop. */
	int64_t runtime, code_type, string_type, bytes_type;

	struct cpython_layout layout;
	uint16_t minor; /* of version 3 */
};
