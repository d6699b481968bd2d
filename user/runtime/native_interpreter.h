/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Walks an interpreter's stack in a worker, as bpf/runtime/interpreter.bpf.h does in the kernel.
 * Include native_step.h, the runtime's step header and then this, and give read_interpreted() to
 * struct interpreter_ops.
 */
#pragma once

#include "user/runtime/interpreted_copy.h"

static struct object_span span_of(struct interpreter *walk, const struct process_memory *memory,
				  uint64_t object)
{
	struct object_span span = {};

	if (object)
		interpreter_read_span(walk, memory, object, &span);
	return span;
}

static int copy_function(struct interpreter *walk, const struct process_memory *memory,
			 uint64_t code, struct interpreted_copy *copy)
{
	struct code_objects objects = {};

	if (!code || interpreted_copy_has(copy, code))
		return 0;
	if (!interpreter_read_code(walk, memory, code, &objects))
		return -EINVAL;

	struct code_spans spans = { span_of(walk, memory, objects.scope),
				    span_of(walk, memory, objects.name),
				    span_of(walk, memory, objects.file),
				    span_of(walk, memory, objects.table) };

	return interpreted_copy_add(copy, memory, code, &objects, &spans);
}

static void read_interpreted(const struct runtime_facts *facts, const struct process_memory *memory,
			     const struct interpreter_place *place, struct interpreted_copy *copy)
{
	struct interpreted_stack *stack = &copy->stack;
	struct interpreter walk;

	interpreter_start(&walk, memory, facts, place);
	interpreter_try_thread(&walk, memory, copy->next_thread);
	stack->status = STACK_INCOMPLETE;
	for (int i = 0; i < MAX_INTERPRETER_VISITS && stack->status == STACK_INCOMPLETE; i++) {
		struct interpreted_frame *frame = &stack->frames[stack->depth];

		if (!walk.frame) {
			if (!interpreter_search(&walk, memory) && !walk.frame)
				stack->status = STACK_WHOLE;
		} else if (stack->depth == MAX_INTERPRETED_FRAMES) {
			stack->status = STACK_TRUNCATED;
		} else if (interpreter_step(&walk, memory, frame) &&
			   !copy_function(&walk, memory, frame->code, copy)) {
			stack->depth++;
		} else {
			break;
		}
	}
	stack->is_fiber = walk.is_fiber;
	copy->next_thread = walk.next_thread;
}
