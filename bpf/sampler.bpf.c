// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * The program that runs on every tick of every CPU's clock event. A tick that passes the filter is
 * a sample. The programs that measure waits are included here, so that all share their maps.
 */
#include "bpf/core/rate.bpf.h"
#include "bpf/sample/finish.bpf.h"
#include "bpf/sched/scan.bpf.h"
#include "bpf/sched/wait.bpf.h"
#include "bpf/usdt/usdt.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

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
				       struct cpu_regs *context, bool is_wall)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (config.is_paced)
		sample->began = begin_timing();

	/* Before the filter, or a wanted task would be charged with time that is not its own. */
	uint64_t count = tick_count(), time = is_wall ? running_time() : 0;

	if ((is_wall && !time) || !may_be_wanted(context, task))
		return false;
	sample->subject = bpf_get_current_task();
	sample->weight = (struct weight){ .count = count, .time = time };
	identify_task(sample, task);
	if (!is_wanted(&sample->task.identity, task) || !begin_sample(sample, counters))
		return false;
	sample->key.state = is_wall ? THREAD_RUNNING : THREAD_ANY_STATE;
	return take_kernel_stack(sample, counters, context);
}

/* Always returns 0, which tells perf not to write a sample of its own. */
static __always_inline int tick(struct cpu_regs *context, bool is_wall)
{
	struct workplace place;

	if (!find_workplace(SLOT_TICK, &place))
		return 0;

	/* At any other stage, a runtime's program is handing a sample back. */
	if (place.sample->stage != STAGE_SAMPLER ||
	    begin_tick(place.sample, place.counters, context, is_wall))
		finish_sample(place.sample, place.counters, context, &tick_programs);
	if (config.is_paced)
		end_timing(place.sample->began);
	return 0;
}

SEC("perf_event")
int stacktap_tick(struct cpu_regs *context)
{
	return tick(context, false);
}

/* For --mode wall. The verifier spends time even on dead code, so the first one leaves this out. */
SEC("perf_event")
int stacktap_wall(struct cpu_regs *context)
{
	return tick(context, true);
}
