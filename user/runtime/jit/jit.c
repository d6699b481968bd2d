// SPDX-License-Identifier: BSD-2-Clause
/*
 * Code that is in no file, named from what its JIT writes for profilers.
 *
 * A frame is a process and an address. If the process has a jitdump, which says when each address
 * changed hands, it is also a period of time. Periods start short and grow as a slice fills, so
 * that a capture of hours does not get a frame for every sample. If the process has a perf map, a
 * frame also has the size of that map at the end of its period. A frame whose samples may be of
 * two pieces of code gets no name.
 */
#include "base/util.h"
#include "user/runtime/jit/late_names.h"
#include "user/runtime/runtime.h"

/* 17 ms at first, and four times as long for each so many frames in the slice. */
#define FIRST_PERIOD_BITS 24
#define FRAMES_PER_GROWTH 16384

struct jit {
	struct jit_processes processes;
	struct jit_namer namer;
	struct late_names late;
};

/* All zero for the frames of processes that we keep no track of. */
struct frame_key {
	struct jit_process *process;
	uint64_t address, period, map_size, size_slack;
	uint64_t is_unbuilt; /* not a bool, which would leave padding in the key */
};

static int create(const struct namer_setup *setup, void **self)
{
	struct jit *jit = *self = malloc(sizeof(*jit));

	if (!jit)
		return -ENOMEM;
	jit->late =
		(struct late_names){ .max_frames = MIN(setup->max_late_frames, MAX_LATE_FRAMES) };
	jit_processes_init(&jit->processes, setup->processes);
	jit_namer_init(&jit->namer, setup->epoll);
	return 0;
}

static void destroy(void *self)
{
	struct jit *jit = self;

	jit_namer_deinit(&jit->namer);
	late_names_deinit(&jit->late);
	jit_processes_deinit(&jit->processes);
	free(jit);
}

static int process_seen(void *self, const struct process_record *record, bool *needs_time)
{
	struct jit *jit = self;
	struct jit_process *process;
	int err = jit_processes_hold(&jit->processes, &record->process, true, &process);

	if (err || !process)
		return err;
	process->is_expected = true;
	process->generation = record->header.generation;
	*needs_time = process->files.has_dump || process->growth.count;
	return 0;
}

static void drained(void *self, uint32_t generation)
{
	jit_processes_drained(&((struct jit *)self)->processes, generation);
}

/* The last moment of a period is a time with these bits set, and the first has them clear. */
static uint64_t period_mask(const struct frame_table *frames)
{
	size_t bits = FIRST_PERIOD_BITS + 2 * (frames->locations.count / FRAMES_PER_GROWTH);

	return (UINT64_C(1) << MIN(bits, 63)) - 1;
}

/* For a sample at @time, which is 0 if it was not kept. */
static void find_map_size(struct frame_key *key, uint64_t time, uint64_t mask)
{
	struct jit_process *process = key->process;
	map_growth *growth = &process->growth;

	key->map_size = JIT_LATEST;
	if (!time || !growth->count)
		return;
	if (map_growth_size_at(growth, time) == JIT_LATEST && process->author.ended == NOT_ENDED)
		map_growth_look(growth, &process->files, process->pid, &process->author);

	uint64_t last_look = growth->items[growth->count - 1].last_seen;

	key->map_size = map_growth_size_at(growth, MAX(time, MIN(time | mask, last_look)));
	if (map_growth_least_at(growth, time) < key->map_size)
		key->size_slack = key->map_size - map_growth_least_at(growth, time & ~mask);
}

static int place(struct frame_key key, uint64_t time, struct frame *frame,
		 struct frame_table *frames)
{
	key.address = key.process ? frame->address : 0;
	key.period = time | period_mask(frames);
	key.is_unbuilt = frame->is_unbuilt;

	int result = vector_reserve(&frames->times, 1) ?:
			     frame_table_locate(frames, &key, sizeof(key), frame);

	if (result < 0)
		return result;
	if (result) {
		if (key.process)
			key.process->blank_frames++;
		return vector_push(&frames->times, ((struct sampled_times){ time, time }));
	}

	const uint32_t *locations = frames->locations.items;
	struct sampled_times *times = &frames->times.items[bisect(i, frames->locations.count,
								  locations[i] >= frame->location)];

	*times = (struct sampled_times){ MIN(times->first, time), MAX(times->last, time) };
	return 0;
}

static int locate(void *self, const struct runtime_sample *sample, bool may_vouch,
		  struct frame_stack *stack, struct frame_table *frames)
{
	struct jit *jit = self;
	struct frame_key key = {};
	int err = jit_processes_hold(&jit->processes, &sample->task->process, false, &key.process);
	bool is_timed = key.process && key.process->files.has_dump && sample->time;

	if (key.process) {
		key.process->may_vouch = may_vouch;
		find_map_size(&key, sample->time, period_mask(frames));
	}
	for (size_t i = 0; !err && i < stack->depth; i++)
		if (stack->frames[i].kind == FRAME_KIND_GENERATED)
			err = place(key, is_timed ? sample->time : JIT_LATEST, &stack->frames[i],
				    frames);
	return err;
}

static struct jit_frame frame_at(const struct frame_table *frames, size_t index)
{
	const struct frame_key *key = interner_data(&frames->keys, index);
	struct sampled_times times = frames->times.items[index];

	return (struct jit_frame){ key->process,
				   { key->address, times.last, key->map_size,
				     times.last - times.first, key->size_slack },
				   frames->locations.items[index],
				   key->is_unbuilt };
}

static int ask(void *self, const struct frame_table *frames)
{
	struct jit *jit = self;

	for (size_t i = 0; i < frames->locations.count; i++) {
		struct jit_frame frame = frame_at(frames, i);

		if (frame.process && jit_namer_add(&jit->namer, &frame))
			return -ENOMEM;
	}
	return late_names_ask(&jit->late, &jit->namer, frames->profile) ?:
		       jit_namer_begin(&jit->namer, frames->profile);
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

/*
 * A JIT that publishes its names is written for profilers that follow frame pointers, so a name
 * vouches for the step to the caller.
 */
static int name(void *self, const struct frame_table *frames, location_list *vouched)
{
	static const struct profile_source unnamed = { PROFILE_JIT, .system_name = PROFILE_JIT };
	struct jit *jit = self;
	struct profile *profile = frames->profile;

	jit_namer_end(&jit->namer);

	int err = late_names_take(&jit->late, profile);

	for (size_t i = 0; !err && i < frames->locations.count; i++) {
		const struct frame_key *key = interner_data(&frames->keys, i);
		struct jit_frame frame = frame_at(frames, i);

		if (frame.process)
			frame.process->blank_frames--;
		if (!profile->locations.items[frame.location].line_count) {
			err = profile_add_line(profile, frame.location, &unnamed);
			if (!err && frame.process)
				err = late_names_defer(&jit->late, profile, frame, key->period);
		} else if (frame.process && jit_name_vouches(&frame)) {
			err = vector_push(vouched, frame.location);
		}
	}
	jit_processes_release(&jit->processes);
	return err;
}

static int name_late(const void *self, struct profile *profile, location_list *vouched)
{
	return late_names_apply(&((const struct jit *)self)->late, profile, vouched);
}

static bool wants_cut(const void *self)
{
	return ((const struct jit *)self)->processes.wants_cut;
}

static const struct namer_ops namer = {
	.create = create,
	.destroy = destroy,
	.process_seen = process_seen,
	.drained = drained,
	.locate = locate,
	.ask = ask,
	.poll = poll_workers,
	.is_busy = is_busy,
	.name = name,
	.name_late = name_late,
	.wants_cut = wants_cut,
};

static const struct unnamed_hint hint = {
	.code = "JIT code",
	.remedy = "Have its runtime write /tmp/perf-PID.map or a jitdump.",
};

const struct runtime jit_runtime = {
	.title = "JIT",
	.language = "jit",
	.hint = &hint,
	.namer = &namer,
};
