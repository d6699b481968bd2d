/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The scheduler's hooks, for --mode off-cpu and wall.
 *
 * A thread that leaves its CPU only has the time noted. Its stack is taken when it comes back: that
 * is still the stack that it left with, and by then the wait's length says whether it is worth
 * taking. So a short wait costs next to nothing, no long one is missed, and no id or snapshot has
 * to be kept for the length of a wait.
 *
 * That takes two steps, since sched_switch runs before the incoming thread's memory is in place.
 * The second is at the end of schedule(). Kernels that have no tracepoint there are made to take
 * an interrupt at that point: waking the reader of a perf event raises one, and it is held back
 * until the switch is over.
 */
#pragma once

#include "bpf/sample/finish.bpf.h"
#include "bpf/sched/wait_sample.bpf.h"

DEFINE_MAP(switching, PERCPU_ARRAY, uint32_t, struct switching, 1, 0);

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(uint32_t));
} doorbells SEC(".maps");

static inline struct switching *this_cpu_switching(void)
{
	uint32_t zero = 0;

	return bpf_map_lookup_elem(&switching, &zero);
}

/* Opens or closes a period that a drain waits for. Using the result makes it a full barrier. */
static inline void step_sequence(struct switching *cpu)
{
	uint64_t before = __sync_fetch_and_add(&cpu->sequence, 1);

	asm volatile("" ::"r"(before));
}

/* Changes if the task gets back to user mode. */
static inline uint64_t user_position(struct sample *sample, struct task_struct *task)
{
	bpf_probe_read_kernel(&sample->user_regs, sizeof(sample->user_regs), task_pt_regs(task));
	arch_load_registers(&sample->state, &sample->user_regs);
	return hash_word(sample->state.pc, sample->state.regs[ABI_SP]);
}

/* For a sample whose second step has not come, or came too late. */
static inline void abandon_wait(struct switching *cpu)
{
	struct workplace place;

	if (find_workplace(SLOT_SWITCH, &place))
		count_without_user_stack(place.sample, place.counters);
	cpu->awaited = 0;
	step_sequence(cpu);
}

/* Unless this returns NULL, the sequence is odd, and @task is the subject of the sample. */
static __always_inline struct switching *
enter_if_wanted(struct task_struct *task, const struct thread_clock *clock, struct workplace *place)
{
	struct switching *cpu = this_cpu_switching();

	if (!cpu || !find_workplace(SLOT_SWITCH, place) ||
	    !choose_subject(place->sample, task, clock))
		return NULL;
	step_sequence(cpu);
	return cpu;
}

static __always_inline void start_recording(void *context, struct task_struct *task,
					    struct thread_clock *clock, enum thread_state state,
					    const struct weight *weight)
{
	struct workplace place;
	struct switching *cpu = enter_if_wanted(task, clock, &place);

	if (!cpu)
		return;
	place.sample->weight = *weight;
	if (!begin_wait(place.sample, place.counters, state) ||
	    !take_waiting_stack(place.sample, place.counters, task)) {
		step_sequence(cpu);
		return;
	}
	if (config.has_wakers && is_blocked(state))
		place.sample->key.extra = clock->waker;
	if (!needs_user_stack(task)) {
		count_sample(place.sample, place.counters);
		step_sequence(cpu);
		return;
	}
	cpu->awaited = place.sample->subject;
	if (!config.rings_doorbell)
		return;
	cpu->position = user_position(place.sample, task);
	if (bpf_perf_event_output(context, &doorbells, BPF_F_CURRENT_CPU, cpu, sizeof(uint32_t)))
		abandon_wait(cpu);
}

/* The thread is ending, or if there is no @clock, there was no room for one. */
static __always_inline void give_up_thread(struct task_struct *task, struct thread_clock *clock)
{
	struct workplace place;
	struct switching *cpu = enter_if_wanted(task, clock, &place);

	if (!cpu)
		return;

	/* The length of a wait without a clock is unknown, and 0 would stand for a whole period. */
	place.sample->weight = (struct weight){ .count = 1, .time = 1 };
	if (clock)
		settle_debts(place.sample, place.counters, clock, true);
	else if (begin_sample(place.sample, place.counters))
		lose_sample(place.sample, place.counters, &place.counters->lost_map_full);
	step_sequence(cpu);
}

static __always_inline void leave_cpu(struct task_struct *task, struct thread_clock *clock,
				      enum thread_state state, uint64_t now)
{
	struct stretch run = turn(clock, task, now, state, THREAD_RUNNABLE);
	struct switching *cpu = end_run(clock, run) ? NULL : this_cpu_switching();

	clock->woken = clock->waker = 0;
	limit_drift(clock, task);
	if (!cpu)
		return;
	step_sequence(cpu);
	count_missed_wait(SLOT_SWITCH, clock, run.state, run.length, run.queued);
	step_sequence(cpu);
}

static __always_inline void switch_out(struct task_struct *task, bool preempted, uint64_t now)
{
	struct thread_clock *clock = clock_of(task, THREAD_RUNNING);
	enum thread_state state = preempted ? THREAD_RUNNABLE : waiting_state(task);

	if (clock) {
		/* The scheduler has already counted this switch. */
		clock->blocks += !preempted;
		leave_cpu(task, clock, state, now);
	}

	/* One that is preempted on its way out may be reaped, and then no scan can find it. */
	if (clock ? task->flags & PF_EXITING : is_measured(state))
		give_up_thread(task, clock);
	if (task->__state & TASK_DEAD)
		drop_clock(task);
}

static __always_inline void switch_in(void *context, struct task_struct *task, uint64_t now)
{
	struct thread_clock *clock = clock_of(task, THREAD_RUNNABLE);

	if (!clock)
		return;

	struct stretch wait = turn(clock, task, now, THREAD_RUNNING, THREAD_RUNNABLE);
	struct weight weight = weigh_wait(clock, wait);

	owe_run(clock, wait.ran);
	if (weight.time || weight.queued)
		start_recording(context, task, clock, wait.state, &weight);
}

/* Lets tests leave switches out, as some kernels do. A thread's last one frees its clock. */
static inline bool is_skipped(struct task_struct *previous)
{
	return config.skipped_switches && !(previous->flags & PF_EXITING) &&
	       !(bpf_get_prandom_u32() % config.skipped_switches);
}

/* The arguments are: whether it is a preemption, the task that leaves, and the one that comes. */
SEC("tp_btf/sched_switch")
int stacktap_switch(uint64_t *arguments)
{
	struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
	struct switching *cpu = config.rings_doorbell ? this_cpu_switching() : NULL;
	uint64_t now = span_now();

	if (cpu && cpu->awaited)
		abandon_wait(cpu);
	if (is_skipped(previous))
		return 0;
	if (now && previous->pid)
		switch_out(previous, arguments[0], now);
	if (now && next->pid)
		switch_in(arguments, next, now);
	return 0;
}

/*
 * The second step, on a tracepoint that the loader chooses. It is a raw one because a runtime's
 * program must be of the same type, and one of that type loads without the kernel's BTF.
 */
SEC("raw_tp")
int stacktap_resume(void *context)
{
	struct switching *cpu = this_cpu_switching();
	struct workplace place;

	if (!cpu || !cpu->awaited || !find_workplace(SLOT_SWITCH, &place))
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();

	if (place.sample->stage == STAGE_SAMPLER &&
	    (cpu->awaited != bpf_get_current_task() ||
	     (config.rings_doorbell && cpu->position != user_position(place.sample, task)))) {
		abandon_wait(cpu);
		return 0;
	}
	finish_sample(place.sample, place.counters, context, &resume_programs);
	cpu->awaited = 0;
	step_sequence(cpu);
	return 0;
}

/* Only for --mode wall. A task can be woken before it has left its CPU, and more than once. */
SEC("tp_btf/sched_wakeup")
int stacktap_wakeup(uint64_t *arguments)
{
	struct thread_clock *clock = find_clock((void *)arguments[0]);

	if (clock && !clock->woken && is_blocked(clock->mark & MARK_STATE))
		clock->woken = span_now();
	return 0;
}
