/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Walks an interpreter's stack in a worker, as bpf/runtime/interpreter.bpf.h does in the kernel.
 * Include native_step.h, the runtime's step header and then this, and give read_interpreted() to
 * struct interpreter_ops.
 */
#pragma once

#include "user/runtime/interpreted_copy.h"

static int copy_function(struct interpreter *walk, const struct process_memory *memory,
			 uint64_t code, struct interpreted_copy *copy)
{
	struct object_span name = {}, file = {}, table = {};
	struct code_objects objects;

	if (!code || interpreted_copy_has(copy, code))
		return 0;
	if (!interpreter_read_code(walk, memory, code, &objects))
		return -EINVAL;
	interpreter_read_span(walk, memory, objects.name, &name);
	interpreter_read_span(walk, memory, objects.file, &file);
	interpreter_read_span(walk, memory, objects.table, &table);
	return interpreted_copy_add(copy, memory, code, objects.first_line, &name, &file, &table);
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
	copy->next_thread = walk.next_thread;
}
