/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the sampler does before and after the walk: it loads the task's registers, and checks. */
#pragma once

#include "bpf/core/task.bpf.h"
#include "bpf/core/walk.bpf.h"

/* A task's id holds for one thread, one program and one generation, and so for the ids of files. */
GLOBAL int check_regions(struct sample *sample)
{
	uint64_t changes = 0;
	struct walk_cache *cache = sample && config.walk_in_kernel ? find_walk_cache(sample) : NULL;

	if (!cache)
		return 0;

	bool is_counted = count_mapping_changes(&changes);
	uint64_t stamp = hash_word(hash_word(sample->key.task, changes), epoch);

	if (is_counted && sample->code_owner != sample->key.task) {
		cache->shelved[sample->code_owner % CACHED_THREADS] = sample->code;
		sample->code_owner = sample->key.task;
		sample->code = cache->shelved[sample->key.task % CACHED_THREADS];
	}
	if (!is_counted || stamp != sample->code.stamp)
		sample->code = (struct code_map){ .stamp = stamp };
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

	sample->window_words = 0;
	state->known = UINT32_MAX;
	state->spilled = 0;
	state->leaf_has_frame = state->is_in_doubt = false;
	state->junction = JUNCTION_NONE;
	state->stack_top = task->mm->start_stack;
	state->environment_end = task->mm->env_end;
	sample->is_32_bit = arch_is_32_bit(&sample->user_regs);
	return STACK_UNFINISHED;
}

static __always_inline void clear_user_stack(struct sample *sample, enum stack_status status)
{
	sample->depth = sample->words = 0;
	sample->key.user_stack = 0;
	sample->key.status = status;
}

/* Returns false if the current task has no user stack to walk. The key's status then says why. */
static __always_inline bool start_walk(struct sample *sample, void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();

	clear_user_stack(sample, STACK_WHOLE);
	if (!config.user_stacks || task->flags & PF_KTHREAD)
		return false;
	sample->key.status = load_user_state(sample, task);
	if (sample->key.status != STACK_UNFINISHED)
		return false;
	sample->state.in_chain = config.frame_pointers_only || sample->is_32_bit;
	if (sample->state.in_chain && !start_from_chain(sample, context)) {
		sample->key.status = STACK_INCOMPLETE;
		return false;
	}
	sample->hash = hash_start(sample, ID_USER_STACK);
	sample->unfinished_frame = 0;
	sample->unknown_file = (struct file_key){};
	sample->has_generated_code = sample->place.is_in_jit = false;
	sample->process_state = PROCESS_NOT_ASKED;
	sample->runtime = 0;
	check_regions(sample);
	return true;
}

/* In exec, the walk may have had the old program's registers. Returns false if it drops it. */
static __always_inline bool end_walk(struct sample *sample)
{
	if (sample->key.status == STACK_WHOLE || !in_execve(bpf_get_current_task_btf()))
		return true;
	clear_user_stack(sample, STACK_INCOMPLETE);
	return false;
}
