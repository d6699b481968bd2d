/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The part of a sample that needs the task's memory, and so needs the task to be the current one.
 *
 * Each language runtime is a BPF program of its own, which user space loads when it first meets
 * that runtime. The sampler hands a sample over by tail call, at most twice:
 *
 *	native walk -> [a stepper finishes the walk] -> [an interpreter's stack] -> labels -> count
 *
 * The runtime's program ends with a tail call back to the program that called it. That starts
 * again at its top, finds sample->stage set, and comes straight here. If the runtime's program is
 * not loaded yet, the first tail call does nothing, and the sample goes on without it.
 */
#pragma once

#include "bpf/core/count.bpf.h"
#include "bpf/core/mappings.bpf.h"
#include "bpf/core/process.bpf.h"
#include "bpf/core/walk_start.bpf.h"
#include "bpf/labels/labels.bpf.h"

/* The walk stops at generated code unless the process is known to have no stepper. */
static __always_inline enum step_result step_without_table(struct sample *sample)
{
	look_up_process(sample);
	if (sample->runtime ||
	    (sample->state.is_generated && sample->process_state == PROCESS_UNKNOWN))
		return STEP_ELSEWHERE;
	return STEP_DECLINED;
}

#define INTERPRETER_HINTS 2048

/* A hint is checked whenever it is used, so one that is stale or another's costs only time. */
struct interpreter_hint {
	uint64_t owner, loop, file;
};

DEFINE_MAP(interpreter_hints, ARRAY, uint32_t, struct interpreter_hint, INTERPRETER_HINTS, 0);

/* A walk that stopped short of the interpreter takes its place from an earlier walk. */
static __always_inline void recall_interpreter(struct sample *sample)
{
	/* Threads share these two, and forked workers inherit them. */
	uint64_t owner = hash_word(sample->task.identity.exe_file, sample->state.stack_top);
	uint32_t slot = owner % INTERPRETER_HINTS;
	struct interpreter_hint *hint = bpf_map_lookup_elem(&interpreter_hints, &slot);
	struct code_map *code = &sample->code;

	if (!hint)
		return;
	if (!code->interpreter && hint->owner == owner) {
		code->interpreter = hint->file;
		code->interpreter_loop = hint->loop;
	} else if (code->interpreter &&
		   (hint->owner != owner || hint->loop != code->interpreter_loop ||
		    hint->file != code->interpreter)) {
		*hint = (struct interpreter_hint){ owner, code->interpreter_loop,
						   code->interpreter };
	}
}

/* If the task runs an interpreter, sets sample->runtime and all that its program needs. */
GLOBAL int choose_interpreter(struct sample *sample)
{
	if (!sample || !config.has_runtimes ||
	    (!sample->code.interpreter && sample->key.status == STACK_WHOLE))
		return 0;

	struct task_struct *task = (void *)sample->subject;
	bool is_main = BPF_CORE_READ(task, group_leader) == task;

	sample->place.is_main_in_loop = sample->code.interpreter && is_main;
	sample->place.may_use_globals = is_main || sample->key.status == STACK_WHOLE;
	sample->place.is_in_jit |= !sample->depth && sample->unfinished_frame & FRAME_ANONYMOUS;
	recall_interpreter(sample);

	uint32_t file = sample->code.interpreter;
	const struct interpreter_entry *entry = bpf_map_lookup_elem(&interpreters, &file);

	if (!entry)
		return 0;
	sample->runtime = entry->runtime;
	sample->facts = entry->facts;
	sample->place.loop = sample->code.interpreter_loop;
	sample->place.thread_pointer = arch_thread_pointer(task);
	sample->place.sp = arch_stack_pointer(&sample->user_regs);
	sample->place.last_register = arch_last_saved_register(&sample->user_regs);
	return 0;
}

/* Returns only if there is no runtime to go to, or if its program is not loaded. */
static __always_inline void hand_over(struct sample *sample, void *context, void *programs,
				      enum stage stage)
{
	sample->stage = stage;
	if (config.has_runtimes && sample->runtime)
		bpf_tail_call(context, programs, sample->runtime);
}

/* @programs is the program array of the calling program's type. */
static __always_inline void finish_sample(struct sample *sample, struct sampler_counters *counters,
					  void *context, void *programs)
{
	if (sample->stage == STAGE_SAMPLER && start_walk(sample, context)) {
		walk_frames(sample);
		hand_over(sample, context, programs, STAGE_STEPPER);
	}
	if (sample->stage == STAGE_STEPPER && end_walk(sample)) {
		if (sample->has_generated_code && note_generated_code(sample)) {
			announce_mappings(sample);
			announce_process(sample);
		}
		sample->runtime = 0;
		choose_interpreter(sample);
		hand_over(sample, context, programs, STAGE_INTERPRETER);
	}
	sample->stage = STAGE_SAMPLER;
	identify_publisher(sample, bpf_get_current_task_btf());
	read_labels(sample);

	/* Not in record_sample(), since the sweep takes all the calls that BPF can nest. */
	bool is_snapshot = sample->key.status == STACK_UNFINISHED && may_snapshot(sample);

	if (is_snapshot)
		announce_mappings(sample);
	record_sample(sample, counters, is_snapshot);
}
