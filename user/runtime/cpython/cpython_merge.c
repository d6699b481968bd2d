// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/cpython/cpython_merge.h"

#include "base/util.h"
#include "user/runtime/cpython/cpython_code.h"

#define UNKNOWN_NAME "[unknown]"

/* Twice what the BPF program copies, as UTF-8 can take. */
#define MAX_TEXT (2 * KIB + 1)

struct frame_key {
	int64_t line, first_line;
	char texts[2 * MAX_TEXT]; /* the name, then the file; only the used part counts */
};

struct weaving {
	struct cpython_place place;
	const struct runtime_sample *sample;
	struct runtime_frames *frames;
	struct woven_stack *out;
	size_t next; /* of the Python frames */
};

static int add_frame(struct weaving *weaving, const struct interpreted_frame *frame)
{
	static const struct code_record unknown;
	const struct runtime_sample *sample = weaving->sample;
	const struct code_record *code = sample->find_code(sample->codes, frame->code) ?: &unknown;
	const uint8_t *table = code->bytes + code->name.size + code->file.size;
	struct frame_key key;
	char *file = cpython_text(key.texts, MAX_TEXT, code->bytes, code->name);
	char *end = cpython_text(file, MAX_TEXT, code->bytes + code->name.size, code->file);
	const char *name = key.texts[0] ? key.texts : UNKNOWN_NAME;

	/* Since 3.13, a stand-in that checks what __init__() returns. No traceback shows it. */
	if (!code->first_line && !strcmp(name, "__init__") && !strcmp(file, name))
		return 0;
	key.first_line = MAX(code->first_line, 0);
	key.line = cpython_line(weaving->place.file->minor, cursor_over(table, code->table_size),
				code->first_line, frame->position);
	key.line = MAX(key.line, 0);

	struct woven_frame *woven = &weaving->out->frames[weaving->out->depth++];

	*woven = (struct woven_frame){};

	int result =
		runtime_frames_locate(weaving->frames, &key, end - (char *)&key, &woven->location);

	if (result <= 0)
		return result;
	return profile_add_line(
		weaving->frames->profile, woven->location,
		&(struct profile_source){ name, "", file, key.line, key.first_line });
}

/* Adds Python frames up to and with the next entry, or with @all to the end. */
static int add_group(struct weaving *weaving, bool all)
{
	const struct interpreted_stack *python = weaving->sample->interpreted;
	int err = 0;

	while (!err && weaving->next < python->depth) {
		const struct interpreted_frame *frame = &python->frames[weaving->next++];

		err = frame->code ? add_frame(weaving, frame) : 0;
		if (frame->is_entry && !all)
			break;
	}
	return err;
}

static size_t count_groups(const struct interpreted_stack *python)
{
	size_t groups = 0;

	for (size_t i = 0; i < python->depth; i++)
		groups += python->frames[i].is_entry || i + 1 == python->depth;
	return groups;
}

static bool is_all_interpreter(const struct weaving *weaving, size_t from)
{
	for (size_t i = from; i < weaving->out->depth; i++)
		if (frame_file(weaving->out->frames[i].frame) != weaving->place.id)
			return false;
	return true;
}

static int merge(struct weaving *weaving, const struct woven_stack *native, size_t loops)
{
	const struct interpreted_stack *python = weaving->sample->interpreted;
	struct woven_stack *out = weaving->out;
	size_t group_end = 0;
	int err = 0;

	/* The innermost loop may have yet to link its frame in, or have just unlinked it. */
	bool is_between = out->status == STACK_WHOLE && loops == count_groups(python) + 1;

	for (size_t i = 0; !err && i < native->depth; i++) {
		bool is_loop = cpython_is_loop(weaving->place, native->frames[i].frame);

		loops -= is_loop;
		is_between &= frame_file(native->frames[i].frame) == weaving->place.id;
		if (!is_loop || is_between || weaving->next == python->depth) {
			out->frames[out->depth++] = native->frames[i];
			is_between &= !is_loop;
			continue;
		}
		if (group_end && is_all_interpreter(weaving, group_end))
			out->depth = group_end;
		err = add_group(weaving, !loops);
		group_end = out->depth;
	}

	/* The native walk ended short of the loop, and the Python frames go on from there. */
	return err ?: add_group(weaving, true);
}

int cpython_weave(struct cpython_place place, const struct runtime_sample *sample,
		  struct woven_stack *stack, struct runtime_frames *frames)
{
	const struct interpreted_stack *python = sample->interpreted;
	struct weaving weaving = { place, sample, frames, .out = stack };
	struct woven_stack native;
	size_t loops = 0;

	native.depth = stack->depth;
	for (size_t i = 0; i < native.depth; i++) {
		native.frames[i] = stack->frames[i];
		loops += cpython_is_loop(place, native.frames[i].frame);
	}

	/* With no loop under way, whatever a thread's state still points at is not being run. */
	if (!loops && stack->status == STACK_WHOLE)
		return 0;
	if (stack->status == STACK_WHOLE)
		stack->status = python->status;
	stack->depth = 0;
	return merge(&weaving, &native, loops);
}
