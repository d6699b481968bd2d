/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The BPF side of an interpreter that keeps a stack of its own, apart from the native one.
 *
 * The program finds the thread's state, walks its frames, and sends them under an id of their own.
 * User space merges them with the native frames. Nothing is kept for a process: the native walk
 * passes through the interpreter's file, which says where that is loaded.
 *
 * The runtime's step header comes first. It defines struct interpreter, which is the state of a
 * walk, and these functions:
 *
 *	interpreter_start()		sets up that state
 *	interpreter_try_thread()	says whether a thread from an earlier walk still fits
 *	interpreter_search()		looks at one more thread, and returns false when done
 *	interpreter_step()		reads one frame, and moves on to its caller
 *	interpreter_read_code()		finds the objects that describe a function
 *	interpreter_read_span()		finds the content of one such object
 */
#pragma once

#include "bpf/runtime/code.bpf.h"

/* A thread far down a longer list is not found. */
#define MAX_INTERPRETER_THREADS 8192

#define THREAD_HINTS 4096

/* A hint is checked whenever it is used, so one that is stale or another's costs only time. */
struct thread_hint {
	uint64_t owner, thread;
};

DEFINE_MAP(interpreter_walks, PERCPU_ARRAY, uint32_t, struct interpreter_walk, 1, 0);
DEFINE_MAP(thread_hints, ARRAY, uint32_t, struct thread_hint, THREAD_HINTS, 0);

struct interpreter_context {
	struct sample *sample;
	struct interpreter_walk *walk;
};

GLOBAL int search_for_thread(struct interpreter_walk *walk)
{
	return walk && interpreter_search(&walk->interpreter, NULL);
}

/* A bpf_loop() callback: returns 1 to stop. */
static long visit_thread(uint32_t index, struct interpreter_context *context)
{
	(void)index;
	return !search_for_thread(context->walk);
}

static __always_inline void find_thread(struct interpreter_context *context)
{
	const struct task_identity *task = &context->sample->task.identity;
	struct interpreter *interpreter = &context->walk->interpreter;
	uint64_t owner = hash_word(task->tid, task->start_time);
	uint32_t slot = owner % THREAD_HINTS;
	struct thread_hint *hint = bpf_map_lookup_elem(&thread_hints, &slot);

	if (!hint ||
	    (hint->owner == owner && interpreter_try_thread(interpreter, NULL, hint->thread)))
		return;
	bpf_loop(MAX_INTERPRETER_THREADS, visit_thread, context, 0);
	if (interpreter->frame)
		*hint = (struct thread_hint){ owner, interpreter->thread };
}

/* Fills in @frame, with the id of its code in place of the address. */
GLOBAL int read_frame(struct sample *sample, struct interpreter_walk *walk,
		      struct interpreted_frame *frame)
{
	if (!sample || !walk || !frame || !interpreter_step(&walk->interpreter, NULL, frame))
		return false;
	if (!frame->code)
		return true;
	if (!identify_code(sample, walk, frame->code))
		return false;
	frame->code = walk->code_id;
	return true;
}

/* A bpf_loop() callback: returns 1 to stop. */
static long visit_frame(uint32_t index, struct interpreter_context *context)
{
	struct interpreter_walk *walk = context->walk;
	struct interpreted_frame *frame =
		&walk->stack.frames[BOUNDED(index, MAX_INTERPRETED_FRAMES - 1)];

	if (!read_frame(context->sample, walk, frame)) {
		walk->stack.status = STACK_INCOMPLETE;
		return 1;
	}
	walk->stack.depth++;
	walk->hash = hash_word(hash_word(walk->hash, frame->code),
			       (uint64_t)frame->position << 8 | frame->is_entry);
	if (!walk->interpreter.frame)
		walk->stack.status = STACK_WHOLE;
	return !walk->interpreter.frame;
}

/* If the stack cannot be sent, user space finds the id unknown and drops the sample's stack. */
GLOBAL int announce_interpreted(struct sample *sample, struct interpreter_walk *walk)
{
	if (!sample || !walk)
		return 0;

	struct interpreted_stack *stack = &walk->stack;

	sample->key.interpreted = hash_word(walk->hash, stack->status);
	if (!is_announced(sample->key.interpreted))
		announce(sample, &stack->header, RECORD_INTERPRETED, sample->key.interpreted,
			 __builtin_offsetof(struct interpreted_stack, frames) +
				 sizeof(stack->frames[0]) *
					 BOUNDED(stack->depth, MAX_INTERPRETED_FRAMES));
	return 0;
}

/* Always sets the key's interpreted stack, which has no frames if the thread was not found. */
static __always_inline void run_interpreter(struct sample *sample)
{
	uint32_t slot = sample->slot, file = sample->code.interpreter;
	struct interpreter_walk *walk = bpf_map_lookup_elem(&interpreter_walks, &slot);
	struct interpreter_context context = { sample, walk };

	if (!walk || sample->stage != STAGE_INTERPRETER)
		return;
	interpreter_start(&walk->interpreter, NULL, &sample->facts, &sample->place);
	find_thread(&context);

	walk->salt = hash_word(hash_start(sample, ID_CODE),
			       (uint64_t)sample->task.identity.pid << 32 | file);
	walk->hash = hash_word(hash_start(sample, ID_INTERPRETED), file);
	forget_codes(walk);
	walk->stack.file = file;
	walk->stack.depth = 0;
	walk->stack.status = STACK_TRUNCATED;
	bpf_loop(MAX_INTERPRETED_FRAMES, visit_frame, &context, 0);
	announce_interpreted(sample, walk);
}
