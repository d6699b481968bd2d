/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Samples of a task that is not running, and so may not be the current one. */
#pragma once

#include "bpf/core/count.bpf.h"
#include "bpf/sched/threads.bpf.h"

/* How far below a chosen cgroup a task can be. */
#define MAX_CGROUP_DEPTH 256

/* The helper that ticks use can only ask about the current task. */
volatile struct cgroup_choice cgroup_choices[MAX_CGROUPS];

/* A bit for each enum cgroup_group that has this cgroup. */
GLOBAL uint32_t groups_with(uint64_t id)
{
	uint32_t groups = 0;

	for (int i = 0; i < MAX_CGROUPS && cgroup_choices[i].id; i++)
		if (cgroup_choices[i].id == id)
			groups |= cgroup_choices[i].group_bit;
	return groups;
}

GLOBAL int under_chosen_cgroups(uint64_t address)
{
	struct task_struct *task = (void *)address;
	uint32_t needed = 0, found = 0;

	for (int group = 0; group < CGROUPS_EXCLUDED; group++)
		needed |= config.cgroups[group] ? 1U << group : 0;
	if (!needed && !config.cgroups[CGROUPS_EXCLUDED])
		return true;

	struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);

	for (int i = 0; cgroup && i < MAX_CGROUP_DEPTH; i++) {
		found |= groups_with(BPF_CORE_READ(cgroup, kn, id));
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return found == needed;
}

/* Makes @task the sample's subject, and says whether it is wanted. @clock may be NULL. */
static __always_inline bool choose_subject(struct sample *sample, struct task_struct *task,
					   const struct thread_clock *clock)
{
	struct task_identity *identity = &sample->task.identity;

	sample->subject = address_of(task);
	if (!under_chosen_cgroups(sample->subject) ||
	    (config.ancestor && !descends_from_command(sample->subject)))
		return false;
	identify_task(sample, task);
	identity->cpu = config.keep_cpu ? task_cpu(task) : 0;

	/* By its last switch, a task may have given back its numbers in our namespace. */
	if (config.pid_namespace && clock && !identity->tid) {
		identity->pid = clock->pid;
		identity->tid = clock->tid;
	}
	return is_wanted(identity, task);
}

/* Starts a sample of the subject, with sample->weight and no stacks. False past --max-samples. */
GLOBAL int begin_wait(struct sample *sample, struct sampler_counters *counters, uint32_t state)
{
	if (!sample || !counters || !begin_sample(sample, counters))
		return false;
	if (!sample->weight.time) {
		state = THREAD_RUNNABLE;
		sample->weight.time = sample->weight.queued;
		sample->weight.queued = 0;
	}
	sample->key.state = config.mode == MODE_WALL ? state : THREAD_ANY_STATE;
	sample->depth = sample->words = 0;
	return true;
}

/* As in /proc/PID/stack, the scheduler's own frames are left out. False if the sample has ended. */
static __always_inline bool take_waiting_stack(struct sample *sample,
					       struct sampler_counters *counters,
					       struct task_struct *task)
{
	long size = 0;

	if (config.kernel_stacks)
		size = bpf_get_task_stack(task, sample->stack.frames,
					  MAX_KERNEL_FRAMES * sizeof(uint64_t), 0);

	/* Even the first is a return address, which a tick's is not. */
	sample->stack.frames[0]--;
	return announce_kernel_stack(sample, counters, size);
}

/* A new thread that waits for its first turn has not been in user mode, and has no stack there. */
static inline bool needs_user_stack(struct task_struct *task)
{
	return config.user_stacks && !(task->flags & PF_KTHREAD) && (task->nvcsw || task->nivcsw);
}

static inline void count_without_user_stack(struct sample *sample,
					    struct sampler_counters *counters)
{
	sample->key.status = STACK_INCOMPLETE;
	count_sample(sample, counters);
}

/* Hands in the time that is too little for a stack of its own, as samples with a count of 0. */
GLOBAL int count_unsampled(struct sample *sample, struct sampler_counters *counters,
			   struct thread_clock *clock, uint32_t state)
{
	if (!sample || !counters || !clock)
		return 0;
	sample->weight = (struct weight){ .time = collect(clock, state) };
	if (sample->weight.time && begin_wait(sample, counters, state))
		count_sample(sample, counters);
	return 0;
}

static __always_inline void settle_debts(struct sample *sample, struct sampler_counters *counters,
					 struct thread_clock *clock, bool wanted)
{
	for (uint32_t state = THREAD_RUNNING; state <= THREAD_IO; state++) {
		if (wanted)
			count_unsampled(sample, counters, clock, state);
		else
			collect(clock, state);
	}
}

/*
 * Counts a wait of the current task whose end the scheduler did not report. The task has run on
 * since then, so the wait's stack is gone.
 */
GLOBAL int count_missed_wait(uint32_t slot, struct thread_clock *clock, uint32_t state,
			     uint64_t length, uint64_t queued)
{
	struct workplace place;

	if (config.mode == MODE_CPU || !find_workplace(slot, &place) ||
	    !choose_subject(place.sample, bpf_get_current_task_btf(), clock))
		return 0;
	place.sample->weight = (struct weight){ 1, length, queued };
	if (begin_wait(place.sample, place.counters, state))
		count_without_user_stack(place.sample, place.counters);
	return 0;
}

/*
 * Accounts for a stretch that ends while its task is on a CPU. Returns false if it holds a missed
 * wait that is too long to be sampled, and that the caller has to count.
 */
static __always_inline bool end_run(struct thread_clock *clock, struct stretch run)
{
	uint64_t waited = run.length + run.queued;

	owe_run(clock, run.ran);
	if (!waited)
		return true;
	if (is_blocked(run.state) && waited >= config.min_block)
		return false;
	owe(clock, run.state, (int64_t)run.length);
	if (run.queued)
		owe(clock, THREAD_RUNNABLE, (int64_t)run.queued);
	return true;
}

/* A tick is charged with all that its thread has run since the last one. Returns 0 to skip it. */
GLOBAL uint64_t running_time(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	uint64_t now = span_now();
	struct thread_clock *clock = now && task->pid ? clock_of(task, THREAD_RUNNING) : NULL;

	if (!clock)
		return now ? config.period : 0;

	struct stretch run = turn(clock, task, now, THREAD_RUNNING, THREAD_RUNNING);

	if (!end_run(clock, run))
		count_missed_wait(SLOT_TICK, clock, run.state, run.length, run.queued);
	return collect(clock, THREAD_RUNNING);
}
