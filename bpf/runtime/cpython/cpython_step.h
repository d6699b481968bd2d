/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The steps through a Python stack, for bpf/runtime/interpreter.bpf.h.
 *
 * The thread is looked for in the interpreter's list of threads, which holds it whether or not it
 * has the GIL. A thread that has called into a subinterpreter has a state in that one's list too.
 * Every object is checked against its type before it is believed.
 */
#pragma once

#include "bpf/runtime/cpython/cpython.h"
#include "bpf/shared/runtime_step.h"

/* A pthread_t is the thread pointer, or lies this close below it. */
#define MAX_PTHREAD_SIZE 4096

/* Since 3.14, a frame's reference to its code has flags here. */
#define PYTHON_TAG_MASK UINT64_C(3)

struct interpreter {
	uint64_t thread, frame; /* the thread's state and its next frame, once they are found */
	uint64_t next_thread;	/* the state that follows in the list */

	union {
		struct runtime_facts facts;
		struct cpython_build build;
	};
	struct interpreter_place place;
	uint64_t first_interpreter, next_interpreter, base_frame;
	bool has_subinterpreters;
	bool is_fiber;		    /* never, since the native walk knows where a greenlet begins */
	union object_fields fields; /* of the object that was read last */
};

static inline void interpreter_start(struct interpreter *python, const void *memory,
				     const struct runtime_facts *facts,
				     const struct interpreter_place *place)
{
	const struct cpython_layout *layout = &python->build.layout;

	python->facts = *facts;
	python->place = *place;
	python->thread = python->frame = python->next_thread = python->base_frame = 0;
	python->first_interpreter = python->next_interpreter = runtime_read_word(
		memory, place->loop + python->build.runtime + layout->runtime_interpreters);
	python->is_fiber = false;
	python->has_subinterpreters =
		runtime_read_word(memory, python->first_interpreter + layout->interpreter_next);
}

/* Sets ->frame and returns true if @thread is a state of this thread, and runs something. */
static inline bool python_thread_fits(struct interpreter *python, const void *memory,
				      uint64_t thread)
{
	const struct cpython_layout *layout = &python->build.layout;
	uint64_t pointer = python->place.thread_pointer;

	python->next_thread = runtime_read_word(memory, thread + layout->thread_next);

	/* Only a main thread comes with no thread pointer, and that is the last in the list. */
	if (pointer ? pointer - runtime_read_word(memory, thread + layout->thread_id) >=
			      MAX_PTHREAD_SIZE :
		      python->next_thread != 0)
		return false;

	uint64_t frame = runtime_read_word(memory, thread + layout->thread_frame);

	if (frame && layout->cframe_frame != CPYTHON_NO_FIELD)
		frame = runtime_read_word(memory, frame + layout->cframe_frame);
	if (layout->thread_base != CPYTHON_NO_FIELD)
		python->base_frame = runtime_read_word(memory, thread + layout->thread_base);
	if (!frame || frame == python->base_frame)
		return false;
	python->thread = thread;
	python->frame = frame;
	return true;
}

/* With subinterpreters a thread can have several states, and only a search finds them all. */
static inline bool interpreter_try_thread(struct interpreter *python, const void *memory,
					  uint64_t thread)
{
	if (python->first_interpreter && !python->has_subinterpreters &&
	    python_thread_fits(python, memory, thread))
		return true;
	python->next_thread = 0;
	return false;
}

/* Goes through the threads of each interpreter, newest first. */
static inline bool interpreter_search(struct interpreter *python, const void *memory)
{
	const struct cpython_layout *layout = &python->build.layout;
	uint64_t next = python->next_interpreter;

	if (python->thread && (!python->has_subinterpreters || !python->place.thread_pointer))
		return false;
	if (python->next_thread)
		return !python_thread_fits(python, memory, python->next_thread);
	if (next) {
		python->next_thread = runtime_read_word(memory, next + layout->interpreter_threads);
		python->next_interpreter =
			runtime_read_word(memory, next + layout->interpreter_next);
		return true;
	}
	if (python->thread || !python->place.thread_pointer || !python->place.is_main_in_loop)
		return false;

	/* The kernel saves a thread pointer only at a switch, so a new program's can be stale. */
	python->place.thread_pointer = 0;
	python->next_interpreter = python->first_interpreter;
	return true;
}

/* The start of the bytecode that the frame in ->fields runs. The copies follow their number. */
static inline uint64_t python_bytecode(const struct interpreter *python, const void *memory,
				       uint64_t code)
{
	const struct cpython_layout *layout = &python->build.layout;
	uint64_t copy = object_field(&python->fields, ints, layout->frame_copy);

	if (layout->frame_copy == CPYTHON_NO_FIELD || !copy)
		return code + layout->code_bytecode;
	return runtime_read_word(memory, runtime_read_word(memory, code + layout->code_copies) +
						 (1 + copy) * sizeof(uint64_t));
}

/* Leaves the address of the frame's code object in @frame->code. Returns false for no frame. */
static inline bool interpreter_step(struct interpreter *python, const void *memory,
				    struct interpreted_frame *frame)
{
	const struct cpython_layout *layout = &python->build.layout;
	const union object_fields *fields = &python->fields;
	uint64_t address = python->frame;

	if (!runtime_read_object(memory, &python->fields, layout->frame_size, address))
		return false;
	python->frame = object_field(fields, words, layout->frame_previous);
	if (python->frame == python->base_frame)
		python->frame = 0;
	*frame = (struct interpreted_frame){ .is_entry = true };
	if (layout->frame_owner != CPYTHON_NO_FIELD) {
		/* Such an entry is a variable of the loop, and so lies on the native stack. */
		if (object_field(fields, bytes, layout->frame_owner) >= CPYTHON_OWNED_BY_C) {
			frame->position = python->has_subinterpreters ? (int32_t)address : 0;
			return true;
		}
		frame->is_entry = false;
	} else if (layout->frame_is_entry != CPYTHON_NO_FIELD) {
		frame->is_entry = object_field(fields, bytes, layout->frame_is_entry);
	}
	frame->code = object_field(fields, words, layout->frame_code) & ~PYTHON_TAG_MASK;

	/* Of a pointer, the low half will do. */
	frame->position = (int32_t)object_field(fields, ints, layout->frame_position);
	if (layout->code_bytecode != CPYTHON_NO_FIELD)
		frame->position =
			(int32_t)(frame->position - python_bytecode(python, memory, frame->code));
	return frame->code != 0;
}

/* Returns false if there is no code object at @code. */
static inline bool interpreter_read_code(struct interpreter *python, const void *memory,
					 uint64_t code, struct code_objects *objects)
{
	const struct cpython_layout *layout = &python->build.layout;
	const union object_fields *fields = &python->fields;

	if (!runtime_read_object(memory, &python->fields, layout->code_size, code) ||
	    object_field(fields, words, layout->object_type) !=
		    python->place.loop + python->build.code_type)
		return false;
	objects->name = object_field(fields, words, layout->code_name);
	objects->file = object_field(fields, words, layout->code_file);
	objects->table = object_field(fields, words, layout->code_table);
	objects->first_line = (int32_t)object_field(fields, ints, layout->code_first_line);
	return true;
}

/* @object should be a str or a bytes. @span comes zeroed, and stays empty for anything else. */
static inline void interpreter_read_span(const struct interpreter *python, const void *memory,
					 uint64_t object, struct object_span *span)
{
	const struct cpython_layout *layout = &python->build.layout;
	uint64_t head[CPYTHON_STRING_STATE / 8 + 1];

	if (!runtime_read(memory, head, sizeof(head), object + layout->object_type))
		return;

	uint64_t type = head[0] - python->place.loop;
	uint32_t state = head[CPYTHON_STRING_STATE / 8] >> layout->string_kind_bit % 64;

	if (type == (uint64_t)python->build.bytes_type) {
		span->character_size = 1;
		span->data = object + layout->object_type + CPYTHON_BYTES_DATA;
	} else if (type == (uint64_t)python->build.string_type && state & CPYTHON_IS_COMPACT) {
		span->character_size = state & CPYTHON_CHARACTER_SIZE;
		span->data = object +
			     (state & CPYTHON_IS_ASCII ? layout->ascii_data : layout->compact_data);
	}
	span->size = head[CPYTHON_OBJECT_SIZE / 8] * span->character_size;
	span->own_hash = head[CPYTHON_OBJECT_HASH / 8];
	span->has_own_hash = span->own_hash != CPYTHON_NO_HASH;
}
