// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/stack.h"

#include "base/util.h"

static struct frame read_frame(const uint64_t *words)
{
	uint64_t word = words[0] & ~FRAME_GUESSED;

	if (frame_runtime(word))
		return (struct frame){ FRAME_KIND_STEPPED, frame_runtime(word),
				       .stepped = { words[1], word & FRAME_MAX_POSITION } };
	if (word & FRAME_ANONYMOUS)
		return (struct frame){ FRAME_KIND_GENERATED, .is_unbuilt = word & FRAME_UNBUILT,
				       .address = word & ~(FRAME_ANONYMOUS | FRAME_UNBUILT) };
	return (struct frame){ FRAME_KIND_FILE, .code = word };
}

void frame_stack_read(struct frame_stack *stack, const uint64_t *words, size_t count)
{
	stack->depth = 0;
	for (size_t i = 0; i < count && i + frame_words(words[i]) <= count;
	     i += frame_words(words[i])) {
		struct frame *frame = &stack->frames[stack->depth++];

		*frame = read_frame(&words[i]);
		frame->is_guessed = words[i] & FRAME_GUESSED || frame->is_unbuilt;
	}
}

void frame_stack_add_gaps(struct frame_stack *stack)
{
	size_t gaps = 0, from = stack->depth;

	for (size_t i = 0; i + 1 < stack->depth; i++)
		gaps += stack->frames[i].is_guessed;
	for (stack->depth += gaps; gaps;) {
		from--;
		stack->frames[from + gaps] = stack->frames[from];
		if (stack->frames[from - 1].is_guessed)
			stack->frames[from + --gaps] = (struct frame){ .kind = FRAME_KIND_GAP };
	}
}

void frame_table_deinit(struct frame_table *table)
{
	interner_deinit(&table->keys);
	vector_deinit(&table->locations);
	vector_deinit(&table->times);
}

int frame_table_locate(struct frame_table *table, const void *key, size_t size, struct frame *frame)
{
	int id = interner_find(&table->keys, key, size);
	int location =
		id < 0 ? profile_add_location(table->profile) : (int)table->locations.items[id];

	if (location < 0)
		return location;
	frame->kind = FRAME_KIND_LOCATION;
	frame->location = location;
	if (id >= 0)
		return 0;
	if (vector_reserve(&table->locations, 1) || interner_add(&table->keys, key, size) < 0)
		return -ENOMEM;
	return vector_push(&table->locations, location) ?: 1;
}

size_t language_frame_pack(const struct language_frame *frame, char packed[sizeof(*frame)])
{
	char *end = mempcpy(packed, frame, offsetof(struct language_frame, name));

	end = stpcpy(end, frame->name) + 1;
	end = stpcpy(end, frame->file) + 1;
	return end - packed;
}

struct profile_source language_frame_unpack(struct cursor *packed)
{
	int64_t line = (int64_t)cursor_u64(packed), first_line = (int64_t)cursor_u64(packed);
	const char *name = cursor_string(packed), *file = cursor_string(packed);

	if (strlen(name) >= MAX_SOURCE_TEXT || strlen(file) >= MAX_SOURCE_TEXT)
		cursor_fail(packed);
	return (struct profile_source){ *name ? name : UNKNOWN_FRAME, "", file, MAX(line, 0),
					MAX(first_line, 0) };
}

int location_copy_name(struct profile *to, uint32_t location, const struct profile *from,
		       uint32_t named)
{
	const struct profile_location *place = &from->locations.items[named];

	for (size_t i = 0; i < place->line_count; i++) {
		const struct profile_line *line = profile_line(from, place, i);
		const struct profile_function *function = profile_function(from, line->function);
		struct profile_source source = { profile_string(from, function->name),
						 profile_string(from, function->system_name),
						 profile_string(from, function->file), line->line,
						 function->start_line };

		if (profile_add_line(to, location, &source))
			return -ENOMEM;
	}
	return (int)place->line_count;
}
