// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/unwinding/step_batches.h"

#include "base/util.h"

/* A request that does not fit in a socket's buffer costs a new worker. */
#define MAX_BATCH_BYTES (128 * KIB)

struct step_batch {
	step_batches *all;
	size_t count;
	struct pending_unwind *members[MAX_SNAPSHOTS_PER_REQUEST]; /* NULL once given up */
};

void step_batches_deinit(step_batches *batches)
{
	vector_for_each(batch, batches)
		free(*batch);
	vector_deinit(batches);
}

static int take_answer(struct pending_unwind *pending, struct cursor answer)
{
	pending->place = NULL;
	pending->wants_steps = false;
	if (pending->cause == WAIT_INTERPRETER)
		return pending_unwind_take_interpreted(pending, answer);
	return pending_unwind_take_steps(pending, answer);
}

static int on_reply(void *context, struct cursor reply)
{
	AUTO_FREE struct step_batch *batch = context;
	int err = 0;

	vector_for_each(kept, batch->all)
		if (*kept == batch)
			*kept = batch->all->items[--batch->all->count];
	for (size_t i = 0; i < batch->count; i++) {
		struct cursor steps = cursor_split(&reply, cursor_u64(&reply) * sizeof(uint64_t));

		if (batch->members[i])
			err = take_answer(batch->members[i], steps) ?: err;
	}
	return err;
}

/* The process that is to step @pending, or NULL if there is nothing to ask. */
static struct runtime_process *process_to_ask(const struct runtime_processes *processes,
					      const struct pending_unwind *pending)
{
	if (!pending->wants_steps || pending->place)
		return NULL;

	struct runtime_process *process =
		runtime_processes_find(processes, process_key_of(&pending->sample.task->process));

	if (pending->cause == WAIT_INTERPRETER)
		return process && !process->is_probing ? process : NULL;
	return runtime_process_is_stepped(process) ? process : NULL;
}

static bool ask_the_same(const struct pending_unwind *a, const struct pending_unwind *b)
{
	return a->cause == b->cause &&
	       (a->cause == WAIT_STEP || a->interpreter.file == b->interpreter.file);
}

/* Returns 1 if the batch has no room for it. */
static int add_question(char_vector *data, const struct pending_unwind *pending)
{
	size_t size = padded_snapshot_size(pending->snapshot);

	if (pending->cause == WAIT_INTERPRETER)
		return vector_splice(data, data->count, 0, (const char *)&pending->sleeper,
				     sizeof(pending->sleeper));
	if (data->count && data->count + size > MAX_BATCH_BYTES)
		return 1;
	return vector_splice(data, data->count, 0, (const char *)pending->snapshot, size);
}

/* Takes the last of the @count snapshots at @pending, and older ones of the same @process. */
static int ask_once(step_batches *batches, struct runtime_processes *processes,
		    struct runtime_process *process, struct pending_unwind **pending, size_t count)
{
	struct step_batch *batch = calloc(1, sizeof(*batch));
	const struct pending_unwind *first = pending[count - 1];
	AUTO_VECTOR char_vector data = {};

	if (!batch || vector_push(batches, batch)) {
		free(batch);
		return -ENOMEM;
	}
	batch->all = batches;
	while (count-- && batch->count < ARRAY_SIZE(batch->members)) {
		struct pending_unwind *member = pending[count];

		if (process_to_ask(processes, member) != process || !ask_the_same(member, first))
			continue;

		int result = add_question(&data, member);

		if (result < 0)
			return result;
		if (result)
			break;
		member->stepper = process->runtime;
		member->place = &batch->members[batch->count++];
		*member->place = member;
	}
	if (first->cause == WAIT_INTERPRETER)
		return runtime_processes_ask_interpreter(processes, process,
							 &first->interpreter.entry, data.items,
							 data.count, on_reply, batch);
	return runtime_processes_ask(processes, process, MEMORY_STEP, data.items, data.count,
				     on_reply, batch);
}

int step_batches_ask(step_batches *batches, struct runtime_processes *processes,
		     const pending_list *pending)
{
	int err = 0;

	for (size_t count = pending->count; !err && count; count--) {
		struct runtime_process *process =
			process_to_ask(processes, pending->items[count - 1]);

		if (!process)
			continue;
		if (batches->count && !worker_pool_has_room(&processes->pool, false))
			break;
		err = ask_once(batches, processes, process, pending->items, count);
	}
	return err;
}
