// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/runtimes.h"

#include "base/util.h"
#include "user/runtime/interpreter_merge.h"

int runtimes_init(struct runtimes *runtimes, const struct runtime_kernel *kernel,
		  const struct namer_setup *setup)
{
	*runtimes = (struct runtimes){ .kernel = *kernel,
				       .files.kernel = &runtimes->kernel,
				       .names.processes = &runtimes->processes };

	int err = runtime_processes_init(&runtimes->processes, &runtimes->files, setup->processes,
					 setup->epoll);

	for_each_runtime(number) {
		const struct namer_ops *namer = registry[number]->namer;

		if (err || !namer || runtimes->namer)
			continue;
		err = namer->create(setup, &runtimes->namer_self);
		runtimes->namer = err ? NULL : namer;
		runtimes->namer_runtime = number;
	}
	return err;
}

void runtimes_deinit(struct runtimes *runtimes)
{
	if (runtimes->namer)
		TAKE(runtimes->namer)->destroy(runtimes->namer_self);
	runtime_processes_deinit(&runtimes->processes);
	frame_names_deinit(&runtimes->names);
	runtime_files_deinit(&runtimes->files);
}

int runtimes_process_seen(struct runtimes *runtimes, const struct process_record *record)
{
	struct runtime_process *process, untracked = { .key = process_key_of(&record->process) };
	int err = runtime_processes_meet(&runtimes->processes, &record->process, NULL, &process);

	process = process ?: &untracked;
	err = err   ?:
		      runtimes->namer->process_seen(runtimes->namer_self, record,
						    &process->needs_time);
	runtime_processes_publish(&runtimes->processes, process);
	return err;
}

int runtimes_frame_seen(struct runtimes *runtimes, const struct frame_record *record)
{
	return frame_names_add(&runtimes->names, record->header.generation, record->process,
			       record->frame);
}

bool runtimes_need_watching(const struct runtimes *runtimes)
{
	return runtime_processes_are_busy(&runtimes->processes);
}

void runtimes_drained(struct runtimes *runtimes, uint32_t generation)
{
	runtimes->namer->drained(runtimes->namer_self, generation);
	frame_names_drained(&runtimes->names, generation);
	runtime_processes_drained(&runtimes->processes);
}

struct runtime_slice runtime_slice_of(struct profile *profile)
{
	const struct frame_table empty = { .profile = profile };

	return (struct runtime_slice){ empty, empty, empty };
}

void runtime_slice_deinit(struct runtime_slice *slice)
{
	frame_table_deinit(&slice->interpreted);
	frame_table_deinit(&slice->stepped);
	frame_table_deinit(&slice->generated);
}

/* Sets each frame's ->file, and lets the runtimes of those files vouch for their frames. */
static void find_files(struct runtimes *runtimes, struct frame_stack *stack)
{
	struct runtime_file *file = NULL;
	uint32_t id = 0, met = 0;

	for (size_t i = 0; i < stack->depth; i++) {
		struct frame *frame = &stack->frames[i];

		if (frame->kind != FRAME_KIND_FILE)
			continue;
		if (frame_file(frame->code) != id) {
			id = frame_file(frame->code);
			file = runtime_files_find(&runtimes->files, id);
			met |= file ? 1U << file->runtime : 0;
		}
		frame->file = file;
	}
	for_each_runtime(number)
		if (met >> number & 1 && registry[number]->vouch)
			registry[number]->vouch(stack);
}

static unsigned int language_bit(uint32_t runtime)
{
	return runtime && language_name(runtime) ? 1U << runtime : 0;
}

static uint32_t language_of(const struct frame *frame)
{
	const struct runtime *runtime = registry[frame->runtime];

	if (runtime && runtime->stepper && runtime->stepper->is_guest)
		return frame->runtime + runtime->stepper->is_guest(frame->stepped);
	return frame->runtime;
}

unsigned int runtimes_read_stack(struct runtimes *runtimes, const struct runtime_sample *sample,
				 struct frame_stack *stack)
{
	unsigned int languages = 0;

	frame_stack_read(stack, sample->words, sample->word_count);
	if (runtimes->files.by_id.count) {
		find_files(runtimes, stack);
		languages = language_bit(interpreter_of(&runtimes->files, sample, stack));
	}
	for (size_t i = 0; i < stack->depth; i++) {
		const struct frame *frame = &stack->frames[i];

		/* A stepped frame is generated code too, which is the namer's language. */
		if (frame->kind != FRAME_KIND_FILE)
			languages |= language_bit(language_of(frame)) |
				     language_bit(runtimes->namer_runtime);
	}
	return languages ?: 1U << LANGUAGE_NATIVE;
}

static bool has_kind(const struct frame_stack *stack, enum frame_kind kind)
{
	for (size_t i = 0; i < stack->depth; i++)
		if (stack->frames[i].kind == kind)
			return true;
	return false;
}

static int locate_generated(struct runtimes *runtimes, const struct runtime_sample *sample,
			    struct frame_stack *stack, struct frame_table *frames)
{
	const struct runtime_process *process = runtime_processes_find(
		&runtimes->processes, process_key_of(&sample->task->process));

	return runtimes->namer->locate(runtimes->namer_self, sample,
				       runtime_process_keeps_frame_pointers(process), stack,
				       frames);
}

int runtimes_merge(struct runtimes *runtimes, const struct runtime_sample *sample,
		   struct frame_stack *stack, struct runtime_slice *slice)
{
	int err = frame_names_locate(&runtimes->names, sample, stack, &slice->stepped);

	if (!err && runtimes->namer && has_kind(stack, FRAME_KIND_GENERATED))
		err = locate_generated(runtimes, sample, stack, &slice->generated);
	if (!err && runtimes->files.by_id.count && interpreter_of(&runtimes->files, sample, stack))
		err = interpreter_merge(&runtimes->files, sample, stack, &slice->interpreted);
	frame_stack_add_gaps(stack);
	return err;
}

int runtimes_read_processes(struct runtimes *runtimes)
{
	int ended = runtime_processes_poll(&runtimes->processes);

	return ended < 0 ? ended : frame_names_ask(&runtimes->names) ?: ended;
}

int runtimes_ask(struct runtimes *runtimes, const struct runtime_slice *slice)
{
	int err = frame_names_await(&runtimes->names, &slice->stepped);

	if (err || !runtimes->namer)
		return err;
	return runtimes->namer->ask(runtimes->namer_self, &slice->generated);
}

int runtimes_poll(struct runtimes *runtimes)
{
	return runtimes->namer ? runtimes->namer->poll(runtimes->namer_self) : 0;
}

bool runtimes_are_busy(const struct runtimes *runtimes)
{
	return runtimes->names.due ||
	       (runtimes->namer && runtimes->namer->is_busy(runtimes->namer_self));
}

int runtimes_name(struct runtimes *runtimes, const struct runtime_slice *slice,
		  location_list *vouched)
{
	int err = frame_names_apply(&runtimes->names, &slice->stepped);

	if (err || !runtimes->namer)
		return err;
	return runtimes->namer->name(runtimes->namer_self, &slice->generated, vouched);
}

int runtimes_name_late(const struct runtimes *runtimes, struct profile *profile,
		       location_list *vouched)
{
	return runtimes->namer->name_late(runtimes->namer_self, profile, vouched);
}

bool runtimes_want_cut(const struct runtimes *runtimes)
{
	return runtimes->namer->wants_cut(runtimes->namer_self);
}
