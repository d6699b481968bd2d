// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * The program that runs on every tick of every CPU's clock event. A tick that passes the filter is
 * a sample. The programs that measure waits are included here, so that all share their maps.
 */
#include "bpf/core/rate.bpf.h"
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

static __always_inline void take_tick(struct cpu_regs *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool is_wall = config.mode == MODE_WALL;
	struct workplace place;

	/* Before the filter, or a wanted task would be charged with time that is not its own. */
	uint64_t count = tick_count(), time = is_wall ? running_time() : 0;

	if ((is_wall && !time) || !may_be_wanted(context, task) ||
	    !find_workplace(SLOT_TICK, &place))
		return;

	struct sample *sample = place.sample;

	sample->subject = bpf_get_current_task();
	sample->weight = (struct weight){ .count = count, .time = time };
	identify_task(sample, task);
	if (!is_wanted(&sample->task.identity, task) || !begin_sample(sample, place.counters))
		return;
	sample->key.state = is_wall ? THREAD_RUNNING : THREAD_ANY_STATE;
	if (take_kernel_stack(sample, place.counters, context))
		finish_sample(sample, place.counters, context, task);
}

/* Always returns 0, which tells perf not to write a sample of its own. */
SEC("perf_event")
int stacktap_tick(struct cpu_regs *context)
{
	uint64_t began = begin_timing();

	take_tick(context);
	if (config.is_paced)
		end_timing(began);
	return 0;
}
