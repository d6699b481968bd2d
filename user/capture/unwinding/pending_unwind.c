// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/unwinding/pending_unwind.h"

#include "base/util.h"

#define WORD sizeof(uint64_t)

static size_t task_size(const struct task_record *task)
{
	const char *end = task->names;

	for (int i = 0; i < task->cgroup.parts + task->exe.parts; i++)
		end += strlen(end) + 1;
	return end - (const char *)task;
}

/* Copies to *@space, and moves that on. */
static void *keep(uint64_t **space, const void *data, size_t size)
{
	uint64_t *copy = *space;

	if (size)
		memcpy(copy, data, size);
	*space += howmany(size, WORD);
	return copy;
}

struct pending_unwind *pending_unwind_create(const struct snapshot_record *snapshot,
					     const struct raw_sample *sample)
{
	size_t snapshot_bytes = sizeof(*snapshot) + snapshot->size;
	size_t task_bytes = task_size(sample->task);
	size_t size = sizeof(struct pending_unwind) + roundup(snapshot_bytes, WORD) +
		      roundup(task_bytes, WORD) + sample->kernel_depth * WORD;
	struct pending_unwind *pending = malloc(size);

	if (!pending)
		return NULL;
	*pending = (struct pending_unwind){ .sample = *sample,
					    .size = size + sample->user_depth * WORD };

	uint64_t *space = pending->words;

	pending->snapshot = keep(&space, snapshot, snapshot_bytes);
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
	mapping_set_deinit(&pending->mappings);
	id_table_deinit(&pending->id_table);
	vector_deinit(&pending->frames);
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
