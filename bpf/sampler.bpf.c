// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * The program that runs on every tick of every CPU's clock event. A tick that passes the filter is
 * a sample. The programs of the other modes are included here, so that all share their maps.
 */
#include "bpf/core/rate.bpf.h"
#include "bpf/heap/go_buckets.bpf.h"
#include "bpf/heap/probe.bpf.h"
#include "bpf/sample/finish.bpf.h"
#include "bpf/sched/scan.bpf.h"
#include "bpf/sched/wait.bpf.h"
#include "bpf/sched/waker.bpf.h"
#include "bpf/usdt/usdt.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* struct bpf_perf_event_data, whose header knows only the architecture that we build on. */
struct perf_context {
	struct cpu_regs regs;
	uint64_t period;
};

static inline bool take_kernel_stack(struct sample *sample, struct sampler_counters *counters,
				     struct cpu_regs *context)
{
	long size = 0;

	if (config.kernel_stacks && !arch_in_user_mode(context))
		size = bpf_get_stack(context, sample->stack.frames,
				     MAX_KERNEL_FRAMES * sizeof(uint64_t), 0);
	return announce_kernel_stack(sample, counters, size);
}

/* Returns true if the tick is a sample that has yet to get its user stack. */
static __always_inline bool begin_tick(struct sample *sample, struct sampler_counters *counters,
				       struct perf_context *context, enum capture_mode mode)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool is_wall = mode == MODE_WALL;

	if (config.is_paced)
		sample->began = begin_timing();

	/* Before the filter, or a wanted task would be charged with time that is not its own. */
	uint64_t count = mode == MODE_EVENT ? 1 : tick_count();
	uint64_t time = mode == MODE_EVENT ? context->period : is_wall ? running_time() : 0;

	if ((is_wall && !time) || !may_be_wanted(&context->regs, task))
		return false;
	sample->subject = bpf_get_current_task();
	sample->weight = (struct weight){ .count = count, .time = time };
	identify_task(sample, task);
	if (!is_wanted(&sample->task.identity, task) || !begin_sample(sample, counters))
		return false;
	sample->key.state = is_wall ? THREAD_RUNNING : THREAD_ANY_STATE;
	return take_kernel_stack(sample, counters, &context->regs);
}

/* Always returns 0, which tells perf not to write a sample of its own. */
static __always_inline int tick(struct perf_context *context, enum capture_mode mode)
{
	struct workplace place;

	if (!find_workplace(SLOT_TICK, &place))
		return 0;

	/* At any other stage, a runtime's program is handing a sample back. */
	if (place.sample->stage != STAGE_SAMPLER ||
	    begin_tick(place.sample, place.counters, context, mode))
		finish_sample(place.sample, place.counters, context, &tick_programs);
	if (config.is_paced)
		end_timing(place.sample->began);
	return 0;
}

SEC("perf_event")
int stacktap_tick(struct perf_context *context)
{
	return tick(context, MODE_CPU);
}

/* For --mode wall. The verifier spends time even on dead code, so the first one leaves this out. */
SEC("perf_event")
int stacktap_wall(struct perf_context *context)
{
	return tick(context, MODE_WALL);
}

/* For --event. A hardware event runs it in an NMI; docs/architecture.md says why that is safe. */
SEC("perf_event")
int stacktap_counter(struct perf_context *context)
{
	return tick(context, MODE_EVENT);
}

/*
 * For --children. A new task joins the family if its creator is in it, and stays there when it is
 * orphaned. This also clears the flag of a number that has passed to a stranger.
 */
SEC("tp_btf/sched_process_fork")
int stacktap_family(uint64_t *arguments)
{
	uint32_t pid = task_tid(address_of((void *)arguments[1]));
	uint8_t *flag = family_flag(pid);

	if (pid && flag)
		*flag = is_in_family(task_pid((void *)bpf_get_current_task()));
	return 0;
}
