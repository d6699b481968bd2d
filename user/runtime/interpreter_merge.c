// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/interpreter_merge.h"

#include "base/util.h"

struct merge {
	const struct runtime_file *file;
	const struct interpreter_ops *ops;
	const struct runtime_sample *sample;
	const struct interpreted_stack *interpreted; /* the sample's, with its groups in order */
	struct frame_table *frames;
	struct frame_stack *out;
	size_t next;	  /* of the interpreted frames */
	size_t group_end; /* in ->out, of the last group that was added; or 0 */
};

/* A location is shared by all frames with the same function and line, in any process. */
static int add_frame(struct merge *merge, const struct interpreted_frame *frame)
{
	static const struct code_record lost;
	const struct runtime_sample *sample = merge->sample;
	const struct code_record *code = sample->find_code(sample->codes, frame->code) ?: &lost;
	struct language_frame source;
	char key[sizeof(source)];

	if (!merge->ops->describe(&merge->file->probe.facts, code, frame->position, &source))
		return 0;

	struct cursor packed = cursor_over(key, language_frame_pack(&source, key));
	struct frame *added = &merge->out->frames[merge->out->depth++];

	*added = (struct frame){};

	int result = frame_table_locate(merge->frames, key, packed.left, added);

	if (result <= 0)
		return result;

	struct profile_source line = language_frame_unpack(&packed);

	return profile_add_line(merge->frames->profile, added->location, &line);
}

static bool is_own(const struct merge *merge, const struct frame *frame)
{
	return frame->kind == FRAME_KIND_FILE && frame->file == merge->file;
}

/* A frame whose step was a guess does not count, since it has to stay for the sake of its gap. */
static bool ends_in_own_frames(const struct merge *merge)
{
	for (size_t i = merge->group_end; i < merge->out->depth; i++)
		if (!is_own(merge, &merge->out->frames[i]) || merge->out->frames[i].is_guessed)
			return false;
	return true;
}

/* Adds the interpreted frames up to and including the next entry, or with @all to the end. */
static int add_group(struct merge *merge, bool all)
{
	const struct interpreted_stack *interpreted = merge->interpreted;
	int err = 0;

	if (merge->group_end && ends_in_own_frames(merge))
		merge->out->depth = merge->group_end;
	while (!err && merge->next < interpreted->depth) {
		const struct interpreted_frame *frame = &interpreted->frames[merge->next++];

		err = frame->code ? add_frame(merge, frame) : 0;
		if (frame->is_entry && !all)
			break;
	}
	merge->group_end = merge->out->depth;
	return err;
}

static size_t count_entries(const struct interpreted_stack *interpreted)
{
	size_t entries = 0;

	for (size_t i = 0; i < interpreted->depth; i++)
		entries += interpreted->frames[i].is_entry != 0;
	return entries;
}

/* Functions that follow the last entry are a group too. */
static size_t count_groups(const struct interpreted_stack *interpreted)
{
	const struct interpreted_frame *last = &interpreted->frames[interpreted->depth - 1];

	while (last > interpreted->frames && !last->code && !last->is_entry)
		last--;
	return count_entries(interpreted) + !last->is_entry;
}

static bool is_own_loop(const struct merge *merge, const struct frame *frame)
{
	return is_own(merge, frame) && frame_is_in_loop(frame);
}

/* If generated code keeps no frame pointer, a step by one skips the loop that called it. */
static bool may_skip_loop(const struct merge *merge, const struct frame *native, size_t left)
{
	return native->is_guessed && left > 1 && is_own(merge, native + 1) &&
	       !frame_is_in_loop(native) && !frame_is_in_loop(native + 1);
}

static int replace_loops(struct merge *merge, const struct frame *native, size_t depth,
			 size_t loops)
{
	const struct interpreted_stack *interpreted = merge->interpreted;
	struct frame_stack *out = merge->out;
	bool has_every_loop = out->status == STACK_WHOLE;
	size_t groups = count_groups(interpreted) - merge->next;
	size_t skipped = has_every_loop && groups > loops ? groups - loops : 0;
	int err = 0;

	if (has_every_loop)
		out->status = interpreted->status;

	/* The innermost loop may have yet to link its frame in, or have just unlinked it. */
	bool is_between = out->status == STACK_WHOLE && loops == groups + 1;

	out->depth = 0;
	for (size_t i = 0; !err && i < depth; i++) {
		bool is_loop = is_own_loop(merge, &native[i]);

		loops -= is_loop;
		is_between &= is_own(merge, &native[i]);
		if (!is_loop || is_between || merge->next == interpreted->depth) {
			out->frames[out->depth++] = native[i];
			is_between &= !is_loop;
			if (skipped && may_skip_loop(merge, &native[i], depth - i)) {
				skipped--;
				err = add_group(merge, false);
			}
			continue;
		}
		err = add_group(merge, has_every_loop && !loops);
		if (out->depth)
			out->frames[out->depth - 1].is_guessed |= native[i].is_guessed;
	}

	/* If the native walk ended short of a loop, the interpreted frames go on from there. */
	return err || merge->next == interpreted->depth ? err : add_group(merge, true);
}

static size_t count_loops(const struct merge *merge)
{
	size_t loops = 0;

	for (size_t i = 0; i < merge->out->depth; i++)
		loops += is_own_loop(merge, &merge->out->frames[i]);
	return loops;
}

/*
 * Whatever the native walk has found past a fiber's outermost loop may be another stack's. If the
 * walk is whole, and ends in the interpreter's own file, it is the code that starts fibers.
 */
static void end_at_fiber(const struct merge *merge)
{
	struct frame_stack *stack = merge->out;
	size_t loops = count_loops(merge);

	if (!merge->interpreted->is_fiber || !loops || loops < count_entries(merge->interpreted))
		return;
	if (stack->status != STACK_INCOMPLETE &&
	    (stack->status != STACK_WHOLE || !is_own(merge, &stack->frames[stack->depth - 1])))
		return;
	while (!is_own_loop(merge, &stack->frames[stack->depth - 1]))
		stack->depth--;
	stack->frames[stack->depth - 1].is_guessed = false;
	stack->status = STACK_WHOLE;
}

static bool is_plain(const struct merge *merge, const struct frame *frame)
{
	return is_own(merge, frame) && !frame->is_guessed;
}

/* How many of the @left frames at @native count as a part of the loop that follows them. */
static size_t count_inner_frames(const struct merge *merge, const struct frame *native, size_t left,
				 size_t *spare_loops)
{
	size_t count = 0;

	while (count + 1 < left && is_plain(merge, &native[count]) &&
	       !is_own_loop(merge, &native[count + 1]))
		count++;
	if (count + 1 >= left || !is_plain(merge, &native[count]))
		return 0;
	if (!frame_is_in_loop(native))
		return merge->file->probe.has_handlers && !count;
	if (!*spare_loops)
		return 0;
	--*spare_loops;
	return count + 1;
}

/* Copies the native frames, without handlers and spare loops. Returns how many there are. */
static size_t copy_native(const struct merge *merge, struct frame native[MAX_USER_FRAMES])
{
	const struct frame_stack *stack = merge->out;
	size_t loops = count_loops(merge), groups = count_groups(merge->interpreted), depth = 0;
	size_t spare_loops = merge->ops->has_spare_loops && loops > groups ? loops - groups : 0;

	for (size_t i = 0; i < stack->depth && depth < MAX_USER_FRAMES;) {
		size_t inner = count_inner_frames(merge, &stack->frames[i], stack->depth - i,
						  &spare_loops);

		if (!inner)
			native[depth++] = stack->frames[i];
		i += inner ?: 1;
	}
	return depth;
}

static int merge_stacks(struct merge *merge)
{
	struct frame native[MAX_USER_FRAMES];

	end_at_fiber(merge);

	size_t depth = copy_native(merge, native), loops = 0;
	bool may_lack_loops = merge->out->status != STACK_WHOLE;

	for (size_t i = 0; i < depth; i++) {
		loops += is_own_loop(merge, &native[i]);
		may_lack_loops |= may_skip_loop(merge, &native[i], depth - i);
	}

	/* With no loop under way, whatever a thread's state still points at is not being run. */
	if (!loops && !may_lack_loops)
		return 0;

	/* Nor is a frame whose loop has yet to be called. */
	if (merge->ops->pushes_before_loop && !may_lack_loops &&
	    merge->interpreted->frames[0].is_entry &&
	    count_entries(merge->interpreted) == loops + 1)
		merge->next = 1;
	return replace_loops(merge, native, depth, loops);
}

/* Where the group that ends with @frame runs on the native stack, or 0 if it does not say. */
static uint32_t place_of(const struct interpreted_frame *frame)
{
	return frame->code || !frame->is_entry ? 0 : frame->position;
}

/* Sorts the groups that have a place, innermost first. Returns @stack itself if none has. */
static const struct interpreted_stack *sort_groups(const struct interpreted_stack *stack,
						   struct interpreted_stack *sorted)
{
	const struct interpreted_frame *from = stack->frames;
	size_t depth = stack->depth;
	bool has_places = false;

	for (size_t i = 0; i < depth; i++)
		has_places |= place_of(&from[i]) != 0;
	if (!has_places)
		return stack;
	memcpy(sorted, stack, offsetof(struct interpreted_stack, frames));
	for (size_t start = 0, end = 1; end <= depth; end++) {
		uint32_t place = place_of(&from[end - 1]);
		struct interpreted_frame *to = sorted->frames;
		size_t at = place ? 0 : start;

		if (!place && end < depth)
			continue;
		for (size_t i = 0; i < start; i++)
			if (place_of(&to[i]) && (int32_t)(place - place_of(&to[i])) > 0)
				at = MAX(at, i + 1);
		memmove(to + at + (end - start), to + at, (start - at) * sizeof(*to));
		memcpy(to + at, from + start, (end - start) * sizeof(*to));
		start = end;
	}
	return sorted;
}

/* The innermost interpreter whose loop is in @stack, or NULL. */
static struct runtime_file *find_running(const struct frame_stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++)
		if (frame_is_in_loop(&stack->frames[i]))
			return stack->frames[i].file;
	return NULL;
}

static bool has_frames(const struct interpreted_stack *interpreted)
{
	for (size_t i = 0; interpreted && i < interpreted->depth; i++)
		if (interpreted->frames[i].code)
			return true;
	return false;
}

/* The interpreter that the BPF program has found frames of, or NULL. */
static struct runtime_file *find_walked(struct runtime_files *files,
					const struct interpreted_stack *interpreted)
{
	return has_frames(interpreted) ? runtime_files_find(files, interpreted->file) : NULL;
}

uint32_t interpreter_of(struct runtime_files *files, const struct runtime_sample *sample,
			const struct frame_stack *stack)
{
	const struct runtime_file *file =
		find_running(stack) ?: find_walked(files, sample->interpreted);

	return file ? file->runtime : 0;
}

int interpreter_merge(struct runtime_files *files, const struct runtime_sample *sample,
		      struct frame_stack *stack, struct frame_table *frames)
{
	struct runtime_file *walked = find_walked(files, sample->interpreted);
	struct runtime_file *running = find_running(stack);

	/* A walk that stopped short can have recalled the interpreter by an id that it has lost. */
	if (walked && (!running || running == walked)) {
		struct interpreted_stack sorted;

		walked->has_worked = true;
		return merge_stacks(&(struct merge){
			walked, registry[walked->runtime]->interpreter, sample,
			sort_groups(sample->interpreted, &sorted), frames, .out = stack });
	}

	/* A sample with no interpreted stack came before the kernel could read it. */
	if (running && sample->interpreted && !has_frames(sample->interpreted))
		runtime_files_note_failure(files, running);
	if (stack->status == STACK_WHOLE)
		stack->status = STACK_INCOMPLETE;
	return 0;
}
