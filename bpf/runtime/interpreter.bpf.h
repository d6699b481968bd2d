/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The BPF side of an interpreter that keeps a stack of its own, apart from the native one.
 *
 * The program finds the thread's state, walks its frames, and sends them under an id of their own.
 * User space merges them with the native frames. Nothing is kept for a process: the native walk
 * passes through the interpreter's file, which says where that is loaded.
 *
 * The runtime's step header comes first. bpf/shared/runtime_step.h says what it has to define.
 */
#pragma once

#include "bpf/runtime/code.bpf.h"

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

/* A bpf_loop() callback: looks at one thread's state or at one frame, and returns 1 to stop. */
static long visit(uint32_t index, struct interpreter_context *context)
{
	struct interpreter_walk *walk = context->walk;
	struct interpreted_frame *frame =
		&walk->stack.frames[BOUNDED(walk->stack.depth, MAX_INTERPRETED_FRAMES - 1)];

	(void)index;
	if (!walk->interpreter.frame) {
		if (search_for_thread(walk) || walk->interpreter.frame)
			return 0;
		walk->stack.status = STACK_WHOLE;
		return 1;
	}
	if (walk->stack.depth == MAX_INTERPRETED_FRAMES) {
		walk->stack.status = STACK_TRUNCATED;
		return 1;
	}
	if (!read_frame(context->sample, walk, frame))
		return 1;
	walk->stack.depth++;
	walk->hash = hash_word(hash_word(walk->hash, frame->code),
			       (uint64_t)frame->position << 8 | frame->is_entry);
	return 0;
}

static __always_inline void walk_thread(struct interpreter_context *context)
{
	const struct task_identity *task = &context->sample->task.identity;
	struct interpreter *interpreter = &context->walk->interpreter;
	uint64_t owner = hash_word(task->tid, task->start_time);
	uint32_t slot = owner % THREAD_HINTS;
	struct thread_hint *hint = bpf_map_lookup_elem(&thread_hints, &slot);

	if (!hint)
		return;
	if (hint->owner == owner)
		interpreter_try_thread(interpreter, NULL, hint->thread);
	bpf_loop(MAX_INTERPRETER_VISITS, visit, context, 0);
	if (interpreter->thread && (hint->owner != owner || hint->thread != interpreter->thread))
		*hint = (struct thread_hint){ owner, interpreter->thread };
}

/* If the stack cannot be sent, user space finds the id unknown and drops the sample's stack. */
GLOBAL int announce_interpreted(struct sample *sample, struct interpreter_walk *walk)
{
	if (!sample || !walk)
		return 0;

	struct interpreted_stack *stack = &walk->stack;

	sample->key.interpreted = hash_word(walk->hash, stack->status << 1 | stack->is_fiber);
	if (!is_announced(sample->key.interpreted))
		announce(sample, &stack->header, RECORD_INTERPRETED, sample->key.interpreted,
			 interpreted_stack_size(BOUNDED(stack->depth, MAX_INTERPRETED_FRAMES)));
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
	walk->salt = hash_word(hash_start(sample, ID_CODE),
			       (uint64_t)sample->task.identity.pid << 32 | file);
	walk->hash = hash_word(hash_start(sample, ID_INTERPRETED), file);
	forget_codes(walk);
	walk->stack.file = file;
	walk->stack.depth = 0;
	walk->stack.status = STACK_INCOMPLETE;
	walk_thread(&context);
	walk->stack.is_fiber = walk->interpreter.is_fiber;
	announce_interpreted(sample, walk);
}
