// SPDX-License-Identifier: BSD-2-Clause
#include "user/unwind/unwinder.h"

#include <errno.h>

#include "base/util.h"
#include "bpf/unwind_step.h"
#include "user/unwind/describe.h"

/* The files whose indexes are kept. Each holds a descriptor, and 16 bytes a function. */
#define MAX_SOURCES 16

struct source {
	uint32_t file;
	uint64_t last_use;
	struct elf_file *elf; /* NULL if the file is something else, or cannot be read */
	struct unwind_data *data;
};

struct unwinder {
	struct arena *arena;
	struct source sources[MAX_SOURCES];
	uint64_t uses;
};

static inline bool unwind_memory_read(const void *memory, uint64_t address, uint64_t *value)
{
	const struct snapshot_record *snapshot = memory;
	uint64_t offset = address - snapshot->address;

	if (offset > snapshot->size || snapshot->size - offset < sizeof(*value) ||
	    snapshot->unreadable[offset / SNAPSHOT_BLOCK_SIZE] ||
	    snapshot->unreadable[(offset + sizeof(*value) - 1) / SNAPSHOT_BLOCK_SIZE])
		return false;
	memcpy(value, snapshot->stack + offset, sizeof(*value));
	return true;
}

struct unwinder *unwinder_create(struct arena *arena)
{
	struct unwinder *unwinder = calloc(1, sizeof(*unwinder));

	if (unwinder)
		unwinder->arena = arena;
	return unwinder;
}

static void close_source(struct source *source)
{
	unwind_data_close(source->data);
	elf_file_close(source->elf);
	*source = (struct source){};
}

void unwinder_destroy(struct unwinder *unwinder)
{
	for (size_t i = 0; unwinder && i < MAX_SOURCES; i++)
		close_source(&unwinder->sources[i]);
	free(unwinder);
}

/* The source of @file, in place of the least recently used one if need be. NULL for -ENOMEM. */
static struct source *open_source(struct unwinder *unwinder, const struct unwind_process *process,
				  uint32_t file)
{
	struct source *source = unwinder->sources;

	for (size_t i = 1; i < MAX_SOURCES && source->file != file; i++)
		if (unwinder->sources[i].file == file ||
		    unwinder->sources[i].last_use < source->last_use)
			source = &unwinder->sources[i];

	if (source->file != file) {
		close_source(source);

		int fd = process->file_fd(process->context, file);
		int err = fd < 0 ? fd : elf_file_open(fd, &source->elf);

		if ((err ?: unwind_data_open(source->elf, &source->data)) == -ENOMEM)
			return NULL;
	}
	source->file = file;
	source->last_use = ++unwinder->uses;
	return source;
}

/* NULL for -ENOMEM. */
static const struct unwind_rule *find_rule(struct unwinder *unwinder,
					   const struct unwind_process *process, uint64_t frame)
{
	static const struct unwind_rule unknown = { .kind = RULE_FRAME_POINTER };
	const struct unwind_rule *rule =
		frame & FRAME_ANONYMOUS ? &unknown : arena_find(unwinder->arena, frame);

	if (rule)
		return rule;

	struct source *source = open_source(unwinder, process, frame_file(frame));
	struct rows rows = {};

	if (source && !describe_chunk(source->data, frame_offset(frame) & -CHUNK_SIZE, &rows) &&
	    !arena_add(unwinder->arena, frame_chunk(frame), &rows))
		rule = arena_find(unwinder->arena, frame);
	vector_deinit(&rows.list);
	return rule;
}

int unwinder_finish(struct unwinder *unwinder, const struct snapshot_record *snapshot,
		    const struct unwind_process *process, struct user_stack *stack)
{
	struct unwind_state state = snapshot->state;

	stack->status = STACK_UNFINISHED;
	while (stack->status == STACK_UNFINISHED && stack->depth < MAX_USER_FRAMES) {
		uint64_t frame = process->locate(process->context, unwind_address(&state));

		if (!frame) {
			stack->status = STACK_INCOMPLETE;
			return 0;
		}

		const struct unwind_rule *rule = find_rule(unwinder, process, frame);

		if (!rule)
			return -ENOMEM;
		stack->frames[stack->depth] =
			unwind_reported_frame(&state, rule, frame, stack->depth);
		stack->depth++;
		stack->status = unwind_step(&state, rule, snapshot);
	}
	if (stack->status == STACK_UNFINISHED)
		stack->status = STACK_TRUNCATED;
	return 0;
}
