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
static const void *keep(uint64_t **space, const void *data, size_t size)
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
		      roundup(task_bytes, WORD) +
		      (sample->user_depth + sample->kernel_depth) * WORD;
	struct pending_unwind *pending = malloc(size);

	if (!pending)
		return NULL;
	*pending = (struct pending_unwind){ .sample = *sample, .size = size };

	uint64_t *space = pending->words;

	pending->snapshot = keep(&space, snapshot, snapshot_bytes);
	pending->sample.task = keep(&space, sample->task, task_bytes);
	pending->sample.user_frames = keep(&space, sample->user_frames, sample->user_depth * WORD);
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
	free(pending);
}
