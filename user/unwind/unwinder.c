// SPDX-License-Identifier: BSD-2-Clause
#include "user/unwind/unwinder.h"

#include <errno.h>

#include "base/util.h"
#include "bpf/shared/unwind_step.h"

bool snapshot_read(const struct snapshot_record *snapshot, uint64_t address, uint64_t *value)
{
	uint64_t offset = address - snapshot->address;

	if (offset > SNAPSHOT_INNER_SIZE - sizeof(*value) && snapshot->skipped) {
		if (offset < SNAPSHOT_INNER_SIZE + snapshot->skipped)
			return false;
		offset -= snapshot->skipped;
	}
	if (offset > snapshot->size || snapshot->size - offset < sizeof(*value) ||
	    snapshot->unreadable[offset / SNAPSHOT_BLOCK_SIZE] ||
	    snapshot->unreadable[(offset + sizeof(*value) - 1) / SNAPSHOT_BLOCK_SIZE])
		return false;
	memcpy(value, snapshot->stack + offset, sizeof(*value));
	return true;
}

static inline bool unwind_memory_read(const void *memory, uint64_t address, uint64_t *value)
{
	return snapshot_read(memory, address, value);
}

void user_stack_start(struct user_stack *stack, const struct unwind_state *state,
		      const uint64_t *words, size_t count)
{
	stack->state = *state;
	stack->status = STACK_UNFINISHED;
	stack->depth = stack->words = 0;
	user_stack_append(stack, words, count);
}

bool user_stack_append(struct user_stack *stack, const uint64_t *words, size_t count)
{
	for (size_t i = 0, size; i < count; i += size, stack->depth++) {
		size = frame_words(words[i]);
		if (stack->depth == MAX_USER_FRAMES || i + size > count)
			return false;
		memcpy(&stack->frames[stack->words], &words[i], size * sizeof(*words));
		stack->words += size;
	}
	return true;
}

/* NULL for -ENOMEM. */
static const struct unwind_rule *find_rule(struct arena *arena,
					   const struct unwind_process *process, uint64_t frame)
{
	static const struct unwind_rule unknown = { RULE_FRAME_POINTER, .flags = RULE_GENERATED };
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

/* Returns 1 if a call ends at @frame, 0 if the walk has to wait or has ended, or -ENOMEM. */
static int check_call_site(struct arena *arena, const struct unwind_process *process,
			   uint64_t frame, struct user_stack *stack)
{
	if (!process->has_table(process->context, frame | FRAME_CALL_SITES))
		return 0;

	const struct unwind_rule *site = find_rule(arena, process, frame | FRAME_CALL_SITES);

	if (!site)
		return -ENOMEM;
	if (site->kind == RULE_UNSUPPORTED)
		stack->status = STACK_INCOMPLETE;
	return site->kind != RULE_UNSUPPORTED;
}

int unwinder_finish(struct arena *arena, const struct snapshot_record *snapshot,
		    const struct unwind_process *process, struct user_stack *stack)
{
	struct unwind_state *state = &stack->state;

	while (stack->status == STACK_UNFINISHED && stack->depth < MAX_USER_FRAMES) {
		uint64_t frame = process->locate(process->context, unwind_address(state));

		if (!frame) {
			stack->status = STACK_INCOMPLETE;
			return 0;
		}

		const struct unwind_rule *rule = find_rule(arena, process, frame);

		if (!rule)
			return -ENOMEM;

		/* The next table may push this one out of the arena. */
		struct unwind_rule own = *rule;

		if (unwind_needs_call(state, &own) && !(frame & FRAME_ANONYMOUS)) {
			int result = check_call_site(arena, process, frame, stack);

			if (result <= 0)
				return result;
		}
		rule = &own;

		/* Only a stepper's worker can read generated code. Without one, the doubt stays. */
		state->is_in_doubt = state->is_in_doubt && frame & FRAME_ANONYMOUS;
		state->is_in_data = false;
		if (unwind_offer_to_stepper(state, rule) && process->has_stepper &&
		    process->has_stepper(process->context, state->is_generated))
			return 0;
		if (state->is_in_doubt && stack->words)
			stack->frames[stack->words - 1] |= FRAME_GUESSED;
		state->is_in_doubt = false;
		frame = unwind_reported_frame(state, rule, frame, stack->depth);
		stack->status = unwind_step(state, rule, snapshot);
		stack->frames[stack->words++] = frame | FRAME_GUESSED * state->is_guess;
		stack->depth++;
	}
	if (stack->status == STACK_UNFINISHED)
		stack->status = STACK_TRUNCATED;
	return 0;
}
