// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/unwinding/pending_unwind.h"

#include "base/util.h"

#define WORD sizeof(uint64_t)

/* Copies to *@space, and moves that on. */
static void *keep(uint64_t **space, const void *data, size_t size)
{
	uint64_t *copy = *space;

	if (size) {
		copy[(size - 1) / WORD] = 0; /* a worker may get the padding */
		memcpy(copy, data, size);
	}
	*space += howmany(size, WORD);
	return copy;
}

struct pending_unwind *pending_unwind_create(const struct snapshot_record *snapshot,
					     const struct raw_sample *sample)
{
	size_t task_bytes = task_record_size(sample->task);
	size_t size = sizeof(struct pending_unwind) + roundup(task_bytes, WORD) +
		      sample->kernel_depth * WORD;
	struct pending_unwind *pending = malloc(size);
	uint64_t *space = malloc(padded_snapshot_size(snapshot));

	if (!pending || !space) {
		free(pending);
		free(space);
		return NULL;
	}
	*pending = (struct pending_unwind){ .sample = *sample,
					    .size = size + sample->user_depth * WORD };
	pending->snapshot = keep(&space, snapshot, sizeof(*snapshot) + snapshot->size);
	space = pending->words;
	pending->sample.task = keep(&space, sample->task, task_bytes);
	pending->sample.user_depth = 0;
	pending->sample.kernel_addresses =
		keep(&space, sample->kernel_addresses, sample->kernel_depth * WORD);
	if (id_table_adopt(&pending->id_table, &pending->sample))
		pending_unwind_destroy(TAKE(pending));
	return pending;
}

void pending_unwind_destroy(struct pending_unwind *pending)
{
	if (!pending)
		return;
	if (pending->place)
		*pending->place = NULL;
	mapping_set_deinit(&pending->mappings);
	id_table_deinit(&pending->id_table);
	vector_deinit(&pending->frames);
	free(pending->snapshot);
	free(pending);
}

void pending_unwind_load(const struct pending_unwind *pending, struct user_stack *stack)
{
	user_stack_start(stack, &pending->snapshot->state, pending->frames.items,
			 pending->frames.count);
	stack->status = pending->sample.status;
}

int pending_unwind_store(struct pending_unwind *pending, const struct user_stack *stack)
{
	int err = vector_assign(&pending->frames, stack->frames, stack->words);

	pending->snapshot->state = stack->state;
	pending->sample.status = stack->status;
	pending->sample.user_frames = pending->frames.items;
	pending->sample.user_depth = pending->frames.count;
	return err;
}

void pending_unwind_keep_sleeper(struct pending_unwind *pending)
{
	pending->sleeper = sleeper_of(pending->snapshot, pending->interpreter.entry.loop);
	pending->snapshot->size = 0;
	pending->snapshot =
		realloc(pending->snapshot, sizeof(*pending->snapshot)) ?: pending->snapshot;
	mapping_set_deinit(&pending->mappings);
}

int pending_unwind_take_steps(struct pending_unwind *pending, struct cursor reply)
{
	const struct step_reply *end = cursor_skip(&reply, sizeof(*end));
	const uint64_t *words = (const uint64_t *)reply.at;
	size_t count = 0, sent = reply.left / sizeof(*words);
	struct user_stack stack;

	while (count + 2 <= sent && frame_runtime(words[count]) == pending->stepper)
		count += 2;
	pending->was_declined = !count && !(end && end->has_moved);
	if (pending->was_declined)
		return 0;
	pending_unwind_load(pending, &stack);
	stack.state.pc = end->state.pc;
	memcpy(stack.state.regs, end->state.regs, sizeof(stack.state.regs));
	stack.state.known = end->state.known;
	stack.state.spilled = end->state.spilled;
	stack.state.pc_is_exact = *(const uint8_t *)&end->state.pc_is_exact;
	stack.state.junction = end->state.junction;
	stack.state.is_in_doubt = false;
	if (!user_stack_append(&stack, words, count))
		stack.status = STACK_TRUNCATED;
	else if (count < sent)
		stack.status = STACK_INCOMPLETE;
	else if (end->status != STACK_UNFINISHED)
		stack.status = end->status == STACK_WHOLE ? STACK_WHOLE : STACK_INCOMPLETE;
	return pending_unwind_store(pending, &stack);
}

int pending_unwind_take_interpreted(struct pending_unwind *pending, struct cursor reply)
{
	size_t size;
	const struct interpreted_stack *sent = interpreted_copy_take_stack(&reply, &size);
	struct interpreted_stack stack;

	if (!sent)
		return 0;
	memcpy(&stack, sent, size);
	stack.file = pending->interpreter.file;

	int err = id_table_add(&pending->id_table, &stack.header, size);

	for (const struct code_record *code;
	     !err && (code = interpreted_copy_take_code(&reply, &size));)
		err = id_table_add(&pending->id_table, &code->header, size);
	pending->sample.interpreted =
		id_table_record(&pending->id_table, stack.header.id, RECORD_INTERPRETED);
	return err;
}
