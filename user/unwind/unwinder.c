// SPDX-License-Identifier: BSD-2-Clause
#include "user/unwind/unwinder.h"

#include <errno.h>

#include "base/util.h"
#include "bpf/shared/unwind_step.h"

static inline bool unwind_memory_read(const void *memory, uint64_t address, uint64_t *value)
{
	const struct snapshot_record *snapshot = memory;
	uint64_t offset = address - snapshot->address;

	if (offset > snapshot->size || snapshot->size - offset < sizeof(*value) ||
	    snapshot->unreadable[offset / SNAPSHOT_BLOCK_SIZE] ||
	    snapshot->unreadable[(offset + sizeof(*value) - 1) / SNAPSHOT_BLOCK_SIZE])
		return false;
	memcpy(value, snapshot->stack + offset, sizeof(*value));
	return true;
}

/* NULL for -ENOMEM. */
static const struct unwind_rule *find_rule(struct arena *arena,
					   const struct unwind_process *process, uint64_t frame)
{
	static const struct unwind_rule unknown = { .kind = RULE_FRAME_POINTER };
	const struct unwind_rule *rule =
		frame & FRAME_ANONYMOUS ? &unknown : arena_find(arena, frame);
	uint64_t offset = frame_offset(frame) & -CHUNK_SIZE;
	struct rows rows = {};

	if (!rule && !process->describe(process->context, frame_file(frame), offset, &rows) &&
	    !arena_add(arena, frame_chunk(frame), &rows))
		rule = arena_find(arena, frame);
	vector_deinit(&rows.list);
	return rule;
}

int unwinder_finish(struct arena *arena, const struct snapshot_record *snapshot,
		    const struct unwind_process *process, struct user_stack *stack)
{
	struct unwind_state state = snapshot->state;

	stack->status = STACK_UNFINISHED;
	while (stack->status == STACK_UNFINISHED && stack->depth < MAX_USER_FRAMES) {
		uint64_t frame = process->locate(process->context, unwind_address(&state));

		if (!frame) {
			stack->status = STACK_INCOMPLETE;
			return 0;
		}

		const struct unwind_rule *rule = find_rule(arena, process, frame);

		if (!rule)
			return -ENOMEM;
		frame = unwind_reported_frame(&state, rule, frame, stack->depth);
		stack->status = unwind_step(&state, rule, snapshot);
		stack->frames[stack->depth++] = frame | FRAME_GUESSED * state.is_guess;
	}
	if (stack->status == STACK_UNFINISHED)
		stack->status = STACK_TRUNCATED;
	return 0;
}
