// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/runtimes.h"

#include "base/util.h"

static const struct runtime *const all[RUNTIMES] = { &cpython_runtime, &jit_runtime,
						     &labels_runtime, &v8_runtime };

int runtime_frames_locate(struct runtime_frames *frames, const void *key, size_t size,
			  uint32_t *location)
{
	int id = interner_find(&frames->keys, key, size);

	if (id >= 0) {
		*location = frames->locations.items[id];
		return 0;
	}

	int new = profile_add_location(frames->profile);

	if (new < 0)
		return new;
	*location = new;
	if (vector_reserve(&frames->locations, 1) || interner_add(&frames->keys, key, size) < 0)
		return -ENOMEM;
	return vector_push(&frames->locations, *location) ?: 1;
}

void runtime_slice_deinit(struct runtime_slice *slice)
{
	for (size_t i = 0; i < RUNTIMES; i++) {
		interner_deinit(&slice->each[i].keys);
		vector_deinit(&slice->each[i].locations);
	}
}

int runtimes_init(struct runtimes *runtimes, const struct runtime_tools *tools)
{
	int err = 0;

	*runtimes = (struct runtimes){ .tools = *tools };
	for (size_t i = 0; !err && i < RUNTIMES; i++)
		if (all[i]->create)
			err = all[i]->create(&runtimes->tools, &runtimes->selves[i]);
	return err;
}

void runtimes_deinit(struct runtimes *runtimes)
{
	for (size_t i = 0; i < RUNTIMES; i++)
		if (runtimes->selves[i])
			all[i]->destroy(TAKE(runtimes->selves[i]));
}

void runtimes_inspect(const struct elf_file *elf, struct unwind_data *functions,
		      struct findings *findings)
{
	for (size_t i = 0; i < RUNTIMES; i++)
		if (all[i]->inspect)
			all[i]->inspect(elf, functions, &findings->each[i]);
}

int runtimes_learn(struct runtimes *runtimes, uint32_t file, const char *path,
		   const struct findings *findings)
{
	static const struct finding nothing;
	int err = 0;

	for (size_t i = 0; !err && i < RUNTIMES; i++)
		if (all[i]->learn && memcmp(&findings->each[i], &nothing, sizeof(nothing)) != 0)
			err = all[i]->learn(runtimes->selves[i], file, path, &findings->each[i]);
	return err;
}

int runtimes_sighted(struct runtimes *runtimes, const struct process_record *record)
{
	int err = 0;

	for (size_t i = 0; !err && i < RUNTIMES; i++)
		if (all[i]->sighted)
			err = all[i]->sighted(runtimes->selves[i], record);
	return err;
}

void runtimes_drained(struct runtimes *runtimes, uint32_t generation)
{
	for (size_t i = 0; i < RUNTIMES; i++)
		if (all[i]->drained)
			all[i]->drained(runtimes->selves[i], generation);
}

unsigned int runtimes_languages(struct runtimes *runtimes, const struct runtime_sample *sample)
{
	unsigned int languages = 0;

	for (size_t i = 0; i < RUNTIMES; i++)
		if (runtimes->selves[i] && all[i]->claims &&
		    all[i]->claims(runtimes->selves[i], sample))
			languages |= 1U << all[i]->language;
	return languages ?: 1U << LANGUAGE_NATIVE;
}

/* Puts a FRAME_GAP between each frame that is still a guess and its caller. */
static void insert_gaps(struct woven_stack *stack)
{
	size_t gaps = 0;

	for (size_t i = 0; i + 1 < stack->depth; i++)
		gaps += stack->frames[i].is_guessed;

	size_t from = stack->depth;

	for (stack->depth += gaps; gaps;) {
		from--;
		stack->frames[from + gaps] = stack->frames[from];
		if (stack->frames[from - 1].is_guessed)
			stack->frames[from + --gaps] = (struct woven_frame){ .frame = FRAME_GAP };
	}
}

int runtimes_weave(struct runtimes *runtimes, const struct runtime_sample *sample,
		   unsigned int languages, struct woven_stack *stack, struct runtime_slice *slice,
		   struct profile *profile)
{
	int err = 0;

	for (stack->depth = 0; stack->depth < sample->depth; stack->depth++)
		stack->frames[stack->depth] = (struct woven_frame){
			.frame = sample->frames[stack->depth] & ~FRAME_GUESSED,
			.is_guessed = sample->frames[stack->depth] & FRAME_GUESSED,
		};
	for (size_t i = 0; i < RUNTIMES; i++)
		if (all[i]->vouch && runtimes->selves[i])
			all[i]->vouch(runtimes->selves[i], stack);
	for (size_t i = 0; !err && i < RUNTIMES; i++) {
		slice->each[i].profile = profile;
		if (all[i]->weave && languages & 1U << all[i]->language)
			err = all[i]->weave(runtimes->selves[i], sample, stack, &slice->each[i]);
	}
	insert_gaps(stack);
	return err;
}

int runtimes_ask(struct runtimes *runtimes, const struct runtime_slice *slice)
{
	int err = 0;

	for (size_t i = 0; !err && i < RUNTIMES; i++)
		if (all[i]->ask)
			err = all[i]->ask(runtimes->selves[i], &slice->each[i]);
	return err;
}

int runtimes_poll(struct runtimes *runtimes)
{
	int err = 0;

	for (size_t i = 0; !err && i < RUNTIMES; i++)
		if (all[i]->poll)
			err = all[i]->poll(runtimes->selves[i]);
	return err;
}

bool runtimes_are_busy(const struct runtimes *runtimes)
{
	for (size_t i = 0; i < RUNTIMES; i++)
		if (all[i]->is_busy && all[i]->is_busy(runtimes->selves[i]))
			return true;
	return false;
}

int runtimes_name(struct runtimes *runtimes, const struct runtime_slice *slice)
{
	int err = 0;

	for (size_t i = 0; !err && i < RUNTIMES; i++)
		if (all[i]->name)
			err = all[i]->name(runtimes->selves[i], &slice->each[i]);
	return err;
}

bool runtimes_want_cut(const struct runtimes *runtimes)
{
	for (size_t i = 0; i < RUNTIMES; i++)
		if (all[i]->wants_cut && all[i]->wants_cut(runtimes->selves[i]))
			return true;
	return false;
}
