/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Walking the Python stack of the current task.
 *
 * What is known is known of a file, not of a process: the native walk passes through the
 * interpreter, which says where that is loaded, and all else is found from there. So a script is
 * read from its first sample. The thread is looked for in the interpreter's list of threads, which
 * holds it whether or not it has the GIL.
 */
#pragma once

#include "bpf/runtime/cpython/cpython_code.bpf.h"

/* A thread far down a longer list is not found. */
#define MAX_PYTHON_THREADS 8192

/* A pthread_t is the thread pointer, or lies this close below it. */
#define MAX_PTHREAD_SIZE 4096

/* Since 3.14, a frame's reference to its code has flags here. */
#define PYTHON_TAG_MASK UINT64_C(3)

#define PYTHON_HINTS 4096

/* A hint is checked whenever it is used, so one that is stale or another's costs only time. */
struct python_hint {
	uint64_t owner, address, file;
};

DEFINE_MAP(cpython_builds, HASH, uint32_t, struct cpython_build, CPYTHON_MAX_BUILDS, 0);
DEFINE_MAP(python_walks, PERCPU_ARRAY, uint32_t, struct python_walk, 1, 0);
DEFINE_MAP(python_hints, ARRAY, uint32_t, struct python_hint, PYTHON_HINTS, 0);

/* For each run of code that the native walk enters. */
GLOBAL int look_for_python(struct sample *sample, struct region *region)
{
	if (!sample || !region)
		return 0;

	uint32_t file = frame_file(region->first_frame);
	struct cpython_build *build = bpf_map_lookup_elem(&cpython_builds, &file);
	uint64_t into = build ? build->loop - frame_offset(region->first_frame) : UINT64_MAX;

	if (into < region->end - region->start && !sample->code.interpreter) {
		sample->code.interpreter = file;
		sample->code.interpreter_loop = region->start + into;
	}
	return 0;
}

static inline struct python_hint *python_hint(uint64_t owner)
{
	uint32_t slot = owner % PYTHON_HINTS;

	return bpf_map_lookup_elem(&python_hints, &slot);
}

/* 0 if it cannot be read. */
static inline uint64_t read_pointer(uint64_t address)
{
	uint64_t value;

	bpf_probe_read_user(&value, sizeof(value), (void *)address);
	return value;
}

/* A walk that stopped short of the interpreter takes its place from an earlier one. */
static inline void recall_interpreter(struct sample *sample, struct task_struct *task)
{
	/* Threads share these, and forked workers inherit them. */
	uint64_t owner =
		hash_word(sample->task.identity.exe_file, BPF_CORE_READ(task, mm, start_stack));
	struct python_hint *hint = python_hint(owner);

	if (!hint)
		return;
	if (!sample->code.interpreter && hint->owner == owner) {
		sample->code.interpreter = hint->file;
		sample->code.interpreter_loop = hint->address;
	} else if (sample->code.interpreter &&
		   (hint->owner != owner || hint->address != sample->code.interpreter_loop ||
		    hint->file != sample->code.interpreter)) {
		*hint = (struct python_hint){ owner, sample->code.interpreter_loop,
					      sample->code.interpreter };
	}
}

/* Sets walk->frame and returns true if @thread is the state of this thread, and runs something. */
GLOBAL int try_thread(struct python_walk *walk, uint64_t thread)
{
	if (!walk)
		return false;

	const struct cpython_layout *layout = &walk->build.layout;

	/* Only a main thread comes with no thread pointer, and that is the last in the list. */
	if (walk->thread_pointer ?
		    walk->thread_pointer - read_pointer(thread + layout->thread_id) >=
			    MAX_PTHREAD_SIZE :
		    read_pointer(thread + layout->thread_next) != 0)
		return false;
	walk->frame = read_pointer(thread + layout->thread_frame);
	if (walk->frame && layout->cframe_frame != CPYTHON_NO_FIELD)
		walk->frame = read_pointer(walk->frame + layout->cframe_frame);
	return walk->frame != 0;
}

struct python_context {
	struct sample *sample;
	struct python_walk *walk;
};

/* A bpf_loop() callback, through the threads of each interpreter, newest first. */
static long visit_thread(uint32_t index, struct python_context *context)
{
	struct python_walk *walk = context->walk;
	const struct cpython_layout *layout = &walk->build.layout;

	(void)index;
	if (walk->thread) {
		if (try_thread(walk, walk->thread))
			return 1;
		walk->thread = read_pointer(walk->thread + layout->thread_next);
		return 0;
	}
	if (!walk->interpreter)
		return 1;
	walk->thread = read_pointer(walk->interpreter + layout->interpreter_threads);
	walk->interpreter = read_pointer(walk->interpreter + layout->interpreter_next);
	return 0;
}

/* Sets walk->frame to the thread's innermost, or to 0. */
GLOBAL int find_python_thread(struct sample *sample, struct python_walk *walk)
{
	if (!sample || !walk)
		return 0;

	const struct cpython_layout *layout = &walk->build.layout;
	uint64_t owner = hash_word(sample->task.identity.tid, sample->task.identity.start_time);
	struct python_hint *hint = python_hint(owner);
	struct python_context context = { sample, walk };

	walk->frame = walk->thread = 0;
	walk->interpreter =
		read_pointer(walk->loop + walk->build.runtime + layout->runtime_interpreters);
	if (!hint || !walk->interpreter)
		return 0;

	/* With subinterpreters, a thread has several states. */
	if (hint->owner == owner && !read_pointer(walk->interpreter + layout->interpreter_next) &&
	    try_thread(walk, hint->address))
		return 0;
	loop_if_supported(MAX_PYTHON_THREADS, visit_thread, &context);
	if (walk->frame)
		*hint = (struct python_hint){ .owner = owner, .address = walk->thread };
	return 0;
}

/* Fills @frame from walk->frame_fields. Returns false if that is no frame. */
GLOBAL int describe_python_frame(struct sample *sample, struct python_walk *walk,
				 struct interpreted_frame *frame)
{
	if (!sample || !walk || !frame)
		return false;

	const struct cpython_layout *layout = &walk->build.layout;
	union python_object *fields = &walk->frame_fields;
	uint64_t code = python_field(fields, words, layout->frame_code) & ~PYTHON_TAG_MASK;

	*frame = (struct interpreted_frame){ .is_entry = true };
	if (layout->frame_owner != CPYTHON_NO_FIELD) {
		if (python_field(fields, bytes, layout->frame_owner) >= CPYTHON_OWNED_BY_C)
			return true;
		frame->is_entry = false;
	} else if (layout->frame_is_entry != CPYTHON_NO_FIELD) {
		frame->is_entry = python_field(fields, bytes, layout->frame_is_entry);
	}
	if (!identify_code(sample, walk, code))
		return false;
	frame->code = walk->code_id;

	/* Of a pointer, the low half will do. */
	frame->position = (int32_t)python_field(fields, ints, layout->frame_position);
	if (layout->code_bytecode != CPYTHON_NO_FIELD)
		frame->position = (int32_t)(frame->position - code - layout->code_bytecode);
	return true;
}

/* A bpf_loop() callback: returns 1 to stop. */
static long visit_python_frame(uint32_t index, struct python_context *context)
{
	struct python_walk *walk = context->walk;
	const struct cpython_layout *layout = &walk->build.layout;
	struct interpreted_frame *frame =
		&walk->stack.frames[BOUNDED(index, MAX_INTERPRETED_FRAMES - 1)];

	if (!read_object(&walk->frame_fields, walk->frame, layout->frame_size) ||
	    !describe_python_frame(context->sample, walk, frame)) {
		walk->stack.status = STACK_INCOMPLETE;
		return 1;
	}
	walk->stack.depth++;
	walk->hash = hash_word(hash_word(walk->hash, frame->code),
			       (uint64_t)frame->position << 8 | frame->is_entry);
	walk->frame = python_field(&walk->frame_fields, words, layout->frame_previous);
	if (!walk->frame)
		walk->stack.status = STACK_WHOLE;
	return !walk->frame;
}

GLOBAL int walk_python_frames(struct sample *sample, struct python_walk *walk)
{
	if (!sample || !walk)
		return 0;

	struct python_context context = { sample, walk };
	struct interpreted_stack *stack = &walk->stack;

	walk->salt =
		hash_word(hash_start(sample, ID_CODE),
			  (uint64_t)sample->task.identity.pid << 32 | sample->code.interpreter);
	walk->hash = hash_word(hash_start(sample, ID_INTERPRETED), sample->code.interpreter);
	forget_codes(walk);
	stack->file = sample->code.interpreter;
	stack->depth = 0;
	stack->status = STACK_TRUNCATED;
	loop_if_supported(MAX_INTERPRETED_FRAMES, visit_python_frame, &context);

	/* If it cannot be sent, user space finds the id unknown and drops the sample's stack. */
	sample->key.interpreted = hash_word(walk->hash, stack->status);
	if (!is_announced(sample->key.interpreted))
		announce(sample, &stack->header, RECORD_INTERPRETED, sample->key.interpreted,
			 __builtin_offsetof(struct interpreted_stack, frames) +
				 sizeof(stack->frames[0]) *
					 BOUNDED(stack->depth, MAX_INTERPRETED_FRAMES));
	return 0;
}

/* After the native walk. In a known interpreter, it always sets the key's interpreted stack. */
GLOBAL int read_python_stack(struct sample *sample)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	if (!sample || !config.walk_in_kernel || config.frame_pointers_only ||
	    (!sample->code.interpreter && sample->key.status == STACK_WHOLE))
		return 0;

	bool is_main_in_interpreter =
		sample->code.interpreter && BPF_CORE_READ(task, group_leader) == task;

	recall_interpreter(sample, task);

	uint32_t slot = sample->slot, file = sample->code.interpreter;
	struct cpython_build *build = bpf_map_lookup_elem(&cpython_builds, &file);
	struct python_walk *walk = bpf_map_lookup_elem(&python_walks, &slot);

	if (!build || !walk)
		return 0;
	walk->build = *build;
	walk->loop = sample->code.interpreter_loop;
	walk->thread_pointer = arch_thread_pointer(task);
	find_python_thread(sample, walk);

	/* Its thread pointer may be out of date: see arch_thread_pointer(). */
	if (!walk->frame && walk->thread_pointer && is_main_in_interpreter) {
		walk->thread_pointer = 0;
		find_python_thread(sample, walk);
	}
	walk_python_frames(sample, walk);
	return 0;
}
