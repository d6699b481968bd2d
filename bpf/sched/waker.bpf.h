/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * --wakers. The tracepoint sched_waking runs in the task that ends another's wait. That task's
 * stack is taken there, as a sample with no weight, and the id of its key is left in the other's
 * clock. The sample of the wait then carries that id, and user space joins the two stacks.
 *
 * Two programs run on the tracepoint, in the order in which they were attached. The first has the
 * typed arguments that the filter needs. The second is raw, as the runtimes' programs are.
 */
#pragma once

#include "bpf/sched/wait.bpf.h"

SEC("tp_btf/sched_waking")
int stacktap_waking(uint64_t *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct thread_clock *clock = find_clock(task);
	struct switching *cpu = this_cpu_switching();
	struct workplace place;

	if (cpu && clock && is_blocked(clock->mark & MARK_STATE) && span_now() &&
	    find_workplace(SLOT_WAKER, &place) && choose_subject(place.sample, task, clock))
		cpu->wakee = place.sample->subject;
	return 0;
}

/* Returns true if the waker has yet to get its user stack. */
static __always_inline bool begin_waker(struct sample *sample, struct sampler_counters *counters,
					void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool is_interrupt = !task->pid || arch_in_interrupt(address_of(context), task);
	long size = 0;

	sample->subject = bpf_get_current_task();
	sample->weight = (struct weight){};
	identify_task(sample, task);
	if (!begin_sample(sample, counters))
		return false;
	sample->key.state = is_interrupt ? WAKER_INTERRUPT : WAKER_TASK;
	if (config.kernel_stacks)
		size = bpf_get_stack(context, sample->stack.frames,
				     MAX_KERNEL_FRAMES * sizeof(uint64_t), 0);
	if (!announce_kernel_stack(sample, counters, size))
		return false;

	/* A task outside our pid namespace is not ours to read. */
	if (!is_interrupt && sample->task.identity.pid)
		return true;
	clear_user_stack(sample, STACK_WHOLE);
	count_sample(sample, counters);
	return false;
}

SEC("raw_tp/sched_waking")
int stacktap_waker(void *context)
{
	struct switching *cpu = this_cpu_switching();
	struct workplace place;

	if (!cpu || !cpu->wakee || !find_workplace(SLOT_WAKER, &place))
		return 0;
	if (place.sample->stage != STAGE_SAMPLER ||
	    begin_waker(place.sample, place.counters, context))
		finish_sample(place.sample, place.counters, context, &resume_programs);

	struct thread_clock *clock = find_clock((void *)cpu->wakee);

	if (clock)
		clock->waker = key_id(&place.sample->key);
	cpu->wakee = 0;
	return 0;
}
