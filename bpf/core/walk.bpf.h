/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Walking the user stack of the current task. */
#pragma once

#include "bpf/core/vma.bpf.h"
#include "bpf/runtime/cpython/cpython.bpf.h"
#include "bpf/runtime/jit/jit.bpf.h"
#include "bpf/shared/unwind_search.h"
#include "bpf/shared/unwind_step.h"

static inline const union unwind_cell *unwind_arena_cell(const void *map, uint32_t index)
{
	return bpf_map_lookup_elem((void *)map, &index);
}

#define SMALLEST_PAGE 4096

/* Reads from @address on, as far as is sure to be mapped and to lie below the arguments. */
GLOBAL int move_window(struct sample *sample, uint64_t address)
{
	if (!sample)
		return false;

	uint64_t size = SMALLEST_PAGE - address % SMALLEST_PAGE;

	if (size > sample->state.stack_top - address)
		size = sample->state.stack_top - address;
	size = BOUNDED(size < sizeof(uint64_t) ? sizeof(uint64_t) : size, sizeof(sample->window));
	sample->window_start = address;
	sample->window_size = bpf_probe_read_user(sample->window, size, (void *)address) ?
				      0 :
				      size & -sizeof(uint64_t);
	return sample->window_size != 0;
}

static inline bool unwind_memory_read(const void *memory, uint64_t address, uint64_t *value)
{
	struct sample *sample = (struct sample *)memory;
	uint64_t offset = address - sample->window_start;

	if (config.frame_pointers_only || sample->state.in_chain) {
		*value = sample->chain[BOUNDED(address / sizeof(*value), MAX_KERNEL_FRAMES)];
		return true;
	}
	if (offset < sample->window_size && !(offset % sizeof(*value))) {
		*value = sample->window[offset / sizeof(*value) % WINDOW_WORDS];
		return true;
	}

	bool is_read = move_window(sample, address);

	*value = sample->window[0];
	return is_read;
}

static inline uint64_t frame_in_region(const struct region *region, uint64_t address)
{
	return region->first_frame + (address - region->start);
}

GLOBAL enum lookup locate_in_new_region(struct sample *sample, uint64_t address)
{
	if (!sample)
		return LOOKUP_UNKNOWN;

	struct region *region =
		&sample->code.regions[sample->code.regions_found++ % CACHED_REGIONS];
	enum lookup result = find_region(sample, address, region);

	/* The leaf is running, so it is code, whatever we made of the tree. */
	if (result != LOOKUP_FOUND)
		return sample->depth ? result : LOOKUP_UNKNOWN;
	look_for_python(sample, region);
	sample->unfinished_frame = frame_in_region(region, address);
	return LOOKUP_FOUND;
}

/* Sets sample->unfinished_frame to the frame at the current pc. */
static __always_inline enum lookup locate_frame(struct sample *sample)
{
	uint64_t address = unwind_address(&sample->state);

	for (int i = 0; i < CACHED_REGIONS; i++) {
		const struct region *region = &sample->code.regions[i];

		if (address >= region->start && address < region->end) {
			sample->unfinished_frame = frame_in_region(region, address);
			return LOOKUP_FOUND;
		}
	}
	return locate_in_new_region(sample, address);
}

GLOBAL int fill_from_table(struct cached_rule *cached, uint64_t frame)
{
	uint64_t chunk = frame_chunk(frame);
	struct unwind_table *table = bpf_map_lookup_elem(&tables, &chunk);
	const struct unwind_rule *rule = table ? unwind_table_find(&cells, table, frame) : NULL;

	if (!cached || !rule)
		return false;
	cached->frame = frame;
	cached->rule = *rule;
	return true;
}

/* Sets sample->rule. Returns false if the frame's chunk has no table yet. */
static __always_inline bool find_rule(struct sample *sample, uint64_t frame)
{
	if (frame & FRAME_ANONYMOUS) {
		sample->rule.kind = RULE_FRAME_POINTER;
		sample->rule.flags = 0;
		return true;
	}

	/* Scaled rather than divided, which would be the slowest instruction of a step. */
	uint64_t hash = hash_word(0, frame) >> 32;
	uint64_t slot =
		sample->depth ? hash * CACHED_CALLS >> 32 : CACHED_CALLS + hash % CACHED_LEAVES;
	struct cached_rule *cached =
		&sample->rules[BOUNDED(slot, CACHED_CALLS + CACHED_LEAVES - 1)];

	if (cached->frame != frame && !fill_from_table(cached, frame))
		return false;
	sample->rule = cached->rule;
	return true;
}

GLOBAL __attribute__((flatten)) enum stack_status step_to_caller(struct sample *sample)
{
	return sample ? unwind_step(&sample->state, &sample->rule, sample) : STACK_INCOMPLETE;
}

static inline void push_frame(struct sample *sample, uint64_t frame)
{
	sample->stack.frames[sample->depth++ % MAX_USER_FRAMES] = frame;
	sample->hash = hash_word(sample->hash, frame);
	sample->key.user_stack = sample->hash;
	sample->has_jit_frames |= frame >= FRAME_ANONYMOUS;
	sample->unfinished_frame = 0;
}

/* A bpf_loop() callback: returns 1 to stop. Leaves the status unfinished if user space can help. */
static long walk_frame(uint32_t index, struct sample **context)
{
	struct sample *sample = *context;
	enum lookup result = locate_frame(sample);
	uint64_t frame = sample->unfinished_frame;

	if (result == LOOKUP_NOT_CODE)
		sample->key.status = STACK_INCOMPLETE;
	if (result != LOOKUP_FOUND || !find_rule(sample, frame))
		return 1;
	frame = unwind_reported_frame(&sample->state, &sample->rule, frame, index);
	sample->key.status = step_to_caller(sample);
	push_frame(sample, frame | FRAME_GUESSED * sample->state.is_guess);
	return sample->key.status != STACK_UNFINISHED;
}

/* A task's id holds for one thread, one program and one generation, and so for the ids of files. */
GLOBAL int check_regions(struct sample *sample)
{
	uint64_t changes = 0;

	if (!sample)
		return 0;

	bool is_counted = count_mapping_changes(&changes);
	uint64_t stamp = hash_word(hash_word(sample->key.task, changes), lessons);

	if (is_counted && sample->code_owner != sample->key.task) {
		sample->shelved[sample->code_owner % CACHED_THREADS] = sample->code;
		sample->code_owner = sample->key.task;
		sample->code = sample->shelved[sample->key.task % CACHED_THREADS];
	}
	if (!is_counted || stamp != sample->code.stamp)
		sample->code = (struct code_map){ .stamp = stamp };
	return 0;
}

GLOBAL int walk_frames(struct sample *sample)
{
	if (!sample || !config.walk_in_kernel)
		return 0;

	struct sample *context = sample;

	check_regions(sample);
	loop_if_supported(MAX_USER_FRAMES, walk_frame, &context);
	if (sample->key.status == STACK_UNFINISHED && sample->depth == MAX_USER_FRAMES)
		sample->key.status = STACK_TRUNCATED;
	return 0;
}

/* The kernel's frame-pointer walk. It knows 32-bit frames, and reads user memory its own way. */
static inline bool start_from_chain(struct sample *sample, void *context)
{
	long size = bpf_get_stack(context, sample->chain, MAX_KERNEL_FRAMES * sizeof(uint64_t),
				  BPF_F_USER_STACK);
	struct unwind_state *state = &sample->state;

	state->pc = sample->chain[0];
	state->regs[ABI_SP] = sizeof(uint64_t);
	state->stack_top = size;
	state->chain_is_cut = size / sizeof(uint64_t) >= config.max_chain;
	return size > 0;
}

static inline bool in_execve(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD(task, in_execve); /* NOLINT(clang-analyzer-core.*) */
}

/* This much can be done for a task that is not the current one. */
static inline enum stack_status load_user_state(struct sample *sample, struct task_struct *task)
{
	struct unwind_state *state = &sample->state;

	/* Late in exit there is no address space. In exec there is, for a while, an empty one. */
	if (!task->mm || !task->mm->start_code ||
	    bpf_probe_read_kernel(&sample->user_regs, sizeof(sample->user_regs),
				  task_pt_regs(task)))
		return STACK_INCOMPLETE;

	arch_load_registers(state, &sample->user_regs);

	/* The workers of io_uring and vhost share a process's memory, but never run in it. */
	if (!state->pc && !state->regs[ABI_SP])
		return STACK_WHOLE;

	sample->window_size = 0;
	state->known = UINT32_MAX;
	state->spilled = 0;
	state->stack_top = task->mm->start_stack;
	state->environment_end = task->mm->env_end;
	sample->is_32_bit = arch_is_32_bit(&sample->user_regs);
	return STACK_UNFINISHED;
}

static inline enum stack_status start_walk(struct sample *sample, void *context,
					   struct task_struct *task)
{
	enum stack_status status = load_user_state(sample, task);

	if (status != STACK_UNFINISHED)
		return status;
	sample->state.in_chain = config.frame_pointers_only || sample->is_32_bit;
	if (sample->state.in_chain && !start_from_chain(sample, context))
		return STACK_INCOMPLETE;
	return STACK_UNFINISHED;
}

/* Sets the key's user stack and status, with the frames in sample->stack. */
static inline void walk_user_stack(struct sample *sample, void *context, struct task_struct *task)
{
	sample->depth = 0;
	sample->has_jit_frames = false;
	sample->key.user_stack = 0;
	sample->key.status = STACK_WHOLE;
	if (!config.user_stacks || task->flags & PF_KTHREAD)
		return;

	sample->key.status = start_walk(sample, context, task);
	if (sample->key.status != STACK_UNFINISHED)
		return;

	sample->hash = hash_start(sample, ID_USER_STACK);
	sample->unfinished_frame = 0;
	sample->unknown_file = (struct file_key){};
	walk_frames(sample);

	/* These may be the old program's registers in the new one's memory. */
	if (sample->key.status != STACK_WHOLE && in_execve(task)) {
		sample->depth = 0;
		sample->key.user_stack = 0;
		sample->key.status = STACK_INCOMPLETE;
		return;
	}
	if (sample->has_jit_frames)
		note_jit(sample);
	read_python_stack(sample);
}
