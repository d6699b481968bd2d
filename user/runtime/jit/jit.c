// SPDX-License-Identifier: BSD-2-Clause
/*
 * Code that is in no file, named from what its JIT writes for profilers.
 *
 * A frame is a process and an address. If the process has a jitdump, which says when each address
 * changed hands, it is also a period of time. Periods start short and grow as a slice fills, so
 * that a capture of hours does not get a frame for every sample.
 */
#include "base/util.h"
#include "user/runtime/jit/late_names.h"
#include "user/runtime/runtime.h"

/* 17 ms at first, and four times as long for each so many frames in the slice. */
#define FIRST_PERIOD_BITS 24
#define FRAMES_PER_GROWTH 16384

struct jit {
	const struct runtime_tools *tools;
	struct jit_processes processes;
	struct jit_namer namer;
};

/* All zero for the frames of processes that we keep no track of. */
struct frame_key {
	struct jit_process *process;
	uint64_t address, period;
};

static int create(const struct runtime_tools *tools, void **self)
{
	struct jit *jit = *self = malloc(sizeof(*jit));

	if (!jit)
		return -ENOMEM;
	jit->tools = tools;
	jit_processes_init(&jit->processes, tools->processes);
	jit_namer_init(&jit->namer, tools->epoll);
	return 0;
}

static void destroy(void *self)
{
	struct jit *jit = self;

	jit_namer_end(&jit->namer);
	jit_processes_deinit(&jit->processes);
	free(jit);
}

static int sighted(void *self, const struct process_record *record)
{
	struct jit *jit = self;
	struct jit_process *process;
	int err = jit_processes_hold(&jit->processes, &record->process, true, &process);

	if (err || !process)
		return err;
	process->is_expected = true;
	process->generation = record->header.generation;
	jit->tools->teach(jit->tools->context, "untimed_jits", &record->process.start_time,
			  process->files.has_dump ? NULL : &(bool){ true });
	return 0;
}

static void drained(void *self, uint32_t generation)
{
	jit_processes_drained(&((struct jit *)self)->processes, generation);
}

static bool claims(void *self, const struct runtime_sample *sample)
{
	(void)self;
	for (size_t i = 0; i < sample->depth; i++)
		if (sample->frames[i] & FRAME_ANONYMOUS)
			return true;
	return false;
}

/* Its last moment. */
static uint64_t period_of(uint64_t time, const struct runtime_frames *frames)
{
	size_t bits = FIRST_PERIOD_BITS + 2 * (frames->locations.count / FRAMES_PER_GROWTH);

	return time | ((UINT64_C(1) << MIN(bits, 63)) - 1);
}

/* Until a location is named, its address is the time of a sample that it is in. */
static uint64_t *time_of(const struct runtime_frames *frames, uint32_t location)
{
	return &frames->profile->locations.items[location].address;
}

static int place(struct jit_process *process, uint64_t time, struct woven_frame *frame,
		 struct runtime_frames *frames)
{
	struct frame_key key = { process, process ? frame->frame & ~FRAME_ANONYMOUS : 0,
				 period_of(time, frames) };
	int result = runtime_frames_locate(frames, &key, sizeof(key), &frame->location);

	frame->frame = 0;
	if (result <= 0 || !process)
		return MIN(result, 0);
	process->blank_frames++;
	*time_of(frames, frame->location) = time;
	return 0;
}

static int weave(void *self, const struct runtime_sample *sample, struct woven_stack *stack,
		 struct runtime_frames *frames)
{
	struct jit *jit = self;
	struct jit_process *process;
	int err = jit_processes_hold(&jit->processes, &sample->task->process, false, &process);
	bool is_timed = process && process->files.has_dump && sample->time;

	for (size_t i = 0; !err && i < stack->depth; i++)
		if (stack->frames[i].frame & FRAME_ANONYMOUS)
			err = place(process, is_timed ? sample->time : JIT_LATEST,
				    &stack->frames[i], frames);
	return err;
}

static int ask(void *self, const struct runtime_frames *frames)
{
	struct jit *jit = self;

	for (size_t i = 0; i < frames->locations.count; i++) {
		const struct frame_key *key = interner_data(&frames->keys, i);
		uint32_t location = frames->locations.items[i];
		struct jit_frame frame = { key->process,
					   { key->address, *time_of(frames, location) },
					   location };

		if (key->process && jit_namer_add(&jit->namer, &frame))
			return -ENOMEM;
	}
	if (frames->late_names && late_names_ask(frames->late_names, &jit->namer, frames->profile))
		return -ENOMEM;
	return jit_namer_begin(&jit->namer, frames->profile);
}

static int poll_workers(void *self)
{
	struct jit *jit = self;

	jit_processes_watch(&jit->processes);
	return jit_namer_poll(&jit->namer);
}

static bool is_busy(const void *self)
{
	return jit_namer_is_busy(&((const struct jit *)self)->namer);
}

/* An address would mean nothing to anyone, and would keep equal frames of two slices apart. */
static int name(void *self, const struct runtime_frames *frames)
{
	static const struct profile_source unnamed = { PROFILE_JIT, .system_name = PROFILE_JIT };
	struct jit *jit = self;
	struct late_names *late = frames->late_names;

	jit_namer_end(&jit->namer);

	int err = late ? late_names_take(late, frames->profile) : 0;

	for (size_t i = 0; !err && i < frames->locations.count; i++) {
		const struct frame_key *key = interner_data(&frames->keys, i);
		uint32_t location = frames->locations.items[i];
		struct jit_frame frame = { key->process,
					   { key->address, *time_of(frames, location) },
					   location };

		if (key->process)
			key->process->blank_frames--;
		*time_of(frames, location) = 0;
		if (frames->profile->locations.items[location].line_count)
			continue;
		err = profile_add_line(frames->profile, location, &unnamed);
		if (!err && late && key->process)
			err = late_names_defer(late, frames->profile, frame, key->period);
	}
	jit_processes_release(&jit->processes);
	return err;
}

static bool wants_cut(const void *self)
{
	return ((const struct jit *)self)->processes.wants_cut;
}

const struct runtime jit_runtime = {
	.language = LANGUAGE_JIT,
	.create = create,
	.destroy = destroy,
	.sighted = sighted,
	.drained = drained,
	.claims = claims,
	.weave = weave,
	.ask = ask,
	.poll = poll_workers,
	.is_busy = is_busy,
	.name = name,
	.wants_cut = wants_cut,
};
