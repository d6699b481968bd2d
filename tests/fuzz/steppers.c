// SPDX-License-Identifier: BSD-2-Clause
#include "tests/fuzz/steppers.h"

#include "user/decode/instruction.h"

#define MAX_STEPS 16

struct unwind_state take_state(struct cursor *input, uint64_t base)
{
	struct unwind_state state = { .pc = base + cursor_unsigned(input, 2),
				      .known = UINT32_MAX,
				      .stack_top = UINT32_MAX,
				      .is_generated = true };
	uint64_t sp = base + cursor_unsigned(input, 2), fp = base + cursor_unsigned(input, 2);
	uint64_t other = base + cursor_unsigned(input, 2);

	for (size_t i = 0; i < ABI_REGS; i++)
		state.regs[i] = i == ABI_SP ? sp : i == ABI_FP ? fp : other;

	uint8_t flags = cursor_u8(input);

	state.pc_is_exact = flags & 1;
	state.junction = flags >> 6;
	return state;
}

static void name(const struct runtime *runtime, const struct runtime_facts *facts,
		 const struct process_memory *memory, struct runtime_frame frame)
{
	static struct language_frame functions[MAX_INLINED_FUNCTIONS];
	size_t count = runtime->stepper->name(facts, memory, frame, functions);

	check(frame.position <= FRAME_MAX_POSITION && count <= ARRAY_SIZE(functions));
	for (size_t i = 0; i < count; i++)
		check(*functions[i].name && memchr(functions[i].name, 0, MAX_SOURCE_TEXT) &&
		      memchr(functions[i].file, 0, MAX_SOURCE_TEXT));
}

void step_and_name(const struct runtime *runtime, const struct runtime_facts *facts,
		   struct unwind_state state, struct process_memory memory, struct cursor image,
		   uint64_t base)
{
	size_t size = MIN(image.left, SNAPSHOT_MAX_BLOCKS * SNAPSHOT_BLOCK_SIZE);
	AUTO_FREE struct snapshot_record *snapshot = calloc(1, sizeof(*snapshot) + size);
	struct runtime_step step = { .status = STACK_UNFINISHED };
	uint64_t type = state.regs[ABI_FP];

	check(snapshot);
	if (size)
		memcpy(snapshot->stack, image.at, snapshot->size = size);
	snapshot->address = base;
	snapshot->state = state;
	memory.snapshot = snapshot;
	instruction_prepare();
	for (int i = 0; i < MAX_STEPS && step.status == STACK_UNFINISHED; i++) {
		uint64_t sp = state.regs[ABI_SP];

		if (!runtime->stepper->step(facts, &state, &memory, &step))
			break;
		check(runtime->stepper->has_own_stacks ||
		      (step.status != STACK_WHOLE && state.regs[ABI_SP] >= sp));
		if (!step.is_hidden)
			name(runtime, facts, &memory, step.frame);
	}
	if (runtime->find_allocation_hooks)
		name(runtime, facts, &memory,
		     (struct runtime_frame){ .id = type, .position = POSITION_OF_TYPE });
}
